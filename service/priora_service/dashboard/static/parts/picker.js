// A combobox that finds a user or an item as one types.
import { get } from "../api.js";
import { count, nameOf } from "../format.js";
import { useLoad } from "../loading.js";
import { html, useId, useState } from "../ui.js";
import { Icon } from "./icons.js";

export const idOf = (match) => match.user_id ?? match.item_id;

/** `kind` is users or items, and `onPick` gets an ID. What matches nothing can still be picked as it was typed. */
export function Picker({ kind, label, onPick }) {
  const [typed, setTyped] = useState("");
  const [open, setOpen] = useState(false);
  const [active, setActive] = useState(0);
  const id = useId();
  const find = async () => (await get("search", { kind, query: typed, k: 8 })).matches;
  const found = useLoad(async () => (open ? find() : undefined), [open, typed]);
  const matches = (open && found.data) || [];

  function pick(chosen) {
    setTyped("");
    setOpen(false);
    if (chosen) onPick(chosen);
  }

  async function onKeyDown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      setActive(matches.length ? (active + step + matches.length) % matches.length : 0);
      setOpen(true);
    } else if (event.key === "Escape") {
      setOpen(false);
    } else if (event.key === "Enter" && !event.isComposing && (open || typed)) {
      // A quick typist is ahead of the list.
      const match = (found.busy || !open ? await find().catch(() => []) : matches)[active];
      pick(match ? idOf(match) : typed.trim());
    }
  }

  function onInput(event) {
    setTyped(event.target.value);
    setActive(0);
    setOpen(true);
  }

  const option = (match, at) => html`
    <li id="${id}-${at}" role="option" aria-selected=${at === active} onClick=${() => pick(idOf(match))}>
      <span class="name">${match.user_id ?? nameOf(match)}</span>
      <span class="aside">${match.title ? match.item_id : count(match.interactions)}</span>
    </li>
  `;
  const remark = found.error?.message ?? (found.data ? "No match. Enter takes it as an ID." : "Searching…");
  return html`
    <div class="picker">
      <${Icon} name="search" />
      <input
        role="combobox"
        aria-label=${label}
        placeholder=${label}
        autocomplete="off"
        spellcheck=${false}
        maxlength="255"
        aria-autocomplete="list"
        aria-expanded=${open}
        aria-controls=${id}
        aria-activedescendant=${matches.length ? `${id}-${active}` : undefined}
        value=${typed}
        onInput=${onInput}
        onKeyDown=${onKeyDown}
        onClick=${() => setOpen(true)}
        onBlur=${() => setOpen(false)}
      />
      <div class="matches" hidden=${!open} onMouseDown=${(event) => event.preventDefault()}>
        <ul id=${id} role="listbox" aria-label=${kind}>
          ${matches.map(option)}
        </ul>
        ${open && !matches.length && html`<p role="status">${remark}</p>`}
      </div>
    </div>
  `;
}
