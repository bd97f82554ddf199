// What to do next in a deployment that has no live model.
import { plural } from "../../format.js";
import { Icon } from "../../parts/icons.js";
import { Card, Command, Prose } from "../../parts/layout.js";
import { html } from "../../ui.js";

const DEMO = "To look around first, `priora demo --port 8001` serves a generated job board.";

export function FirstSteps({ overview: { interactions } }) {
  const post = `curl ${new URL("v1/interactions", location.href)} --json '{"user_id": "ada", "item_id": "job-7"}'`;
  const hasData = interactions > 0;
  return html`
    <${Card}
      title=${hasData ? "Next, train a model" : "Welcome to Priora"}
      about=${
        hasData
          ? "Until there is one, everyone is shown what is popular."
          : "There is no data yet. This page follows along as you take these steps."
      }
    >
      <ol class="steps">
        <${Step} number="1" title="Bring in interactions" done=${hasData} current=${!hasData}>
          ${
            hasData
              ? html`<p>${plural(interactions, "interaction")} so far.</p>`
              : html`
                  <p>Import a CSV, Parquet, JSON Lines or Excel file with a user and an item in each row.</p>
                  <${Command} line="priora import interactions.csv" />
                  <p>Or post them as they happen.</p>
                  <${Command} line=${post} />
                `
          }
        <//>
        <${Step} number="2" title="Train a model" current=${hasData}>
          <p>Priora chooses the algorithm and its settings. The model goes live with no restart.</p>
          <${Command} line="priora train" />
        <//>
        <${Step} number="3" title="Keep it fresh">
          <p>The scheduler retrains, and a new version goes live only if it passes the gate.</p>
          <${Command} line="priora schedule" />
        <//>
      </ol>
      ${!hasData && html`<p class="note"><${Prose} text=${DEMO} /></p>`}
    <//>
  `;
}

const Step = ({ number, title, done, current, children }) => html`
  <li class=${done ? "done" : ""} aria-current=${current ? "step" : undefined}>
    <span class="marker">${done ? html`<${Icon} name="good" />` : number}</span>
    <div>
      <h3>${title}</h3>
      ${children}
    </div>
  </li>
`;
