// The changes that need an admin key. Those that alter what users are served ask first.
import { post } from "../../api.js";
import { html, useEffect, useId, useRef, useState } from "../../ui.js";

export function useActions(model, onDone) {
  const [error, setError] = useState();
  const [question, setQuestion] = useState();
  useEffect(() => setError(undefined), [model]);

  async function act(route, version) {
    setError(undefined);
    await post(route, { model, version }).then(onDone, setError);
  }

  const ask = (route, { version }, verb, effect) =>
    setQuestion({
      title: `${verb} version ${version}?`,
      effect,
      onAnswer(yes) {
        setQuestion(undefined);
        if (yes) act(route, version);
      },
    });

  return {
    error,
    question,
    train: () => act("training-runs"),
    release: () => act("models/release"),
    rollBack: (version) =>
      ask(
        "models/rollback",
        version,
        "Roll back to",
        `${model} serves it at once, and stays on it until you release it.`,
      ),
    promote: (version) =>
      ask(
        "models/promote",
        version,
        "Promote",
        `${version.passed ? "" : "The gate refused it. "}${model} serves it at once.`,
      ),
  };
}

export function Confirmation({ title, effect, onAnswer }) {
  const dialog = useRef();
  const id = useId();
  useEffect(() => dialog.current.showModal(), []);
  return html`
    <dialog
      ref=${dialog}
      aria-labelledby=${id}
      onClose=${() => onAnswer(dialog.current.returnValue === "yes")}
    >
      <h2 id=${id}>${title}</h2>
      <p>${effect}</p>
      <div class="controls">
        <button class="button" onClick=${() => dialog.current.close()}>Cancel</button>
        <button class="button primary" onClick=${() => dialog.current.close("yes")}>Confirm</button>
      </div>
    </dialog>
  `;
}
