import { changed } from "../../address.js";
import { figure } from "../../format.js";
import { Badge, Card, Table, When } from "../../parts/layout.js";
import { html } from "../../ui.js";
import { headline } from "./metrics.js";

export const Versions = ({ model, shown, actions }) => html`
  <${Card} title="Versions" about="Choose one to see its verdict and its curves.">
    <${Table}
      label="Versions"
      columns=${["Version", "Trained", "Quality", "Gate", html`<span class="unseen">Action</span>`]}
    >
      ${model.versions.map(
        (version) => html`
          <tr key=${version.version} class=${version === shown ? "chosen" : ""}>
            <th scope="row">
              <a href=${changed({ version: version.version })} aria-current=${version === shown}>
                v${version.version}
              </a>
              <span class="note beside">${version.algorithm}</span>
            </th>
            <td class="optional"><${When} time=${version.created_at} /></td>
            <td><${Quality} evaluation=${version.metrics.evaluation} /></td>
            <td><${Verdict} version=${version} /></td>
            <td class="action">
              <${Action} version=${version} live=${model.live_version} actions=${actions} />
            </td>
          </tr>
        `,
      )}
    <//>
  <//>
`;

function Quality({ evaluation }) {
  if (!evaluation) return html`<span class="note">Not evaluated</span>`;
  const { name, model } = headline(evaluation);
  return html`<span class="number">${figure(model.value)}</span><span class="note beside">${name}</span>`;
}

const Verdict = ({ version: { passed, reasons } }) => html`
  <span title=${reasons.join(" ")}>
    <${Badge} tone=${passed ? "good" : "error"}>${passed ? "Passed" : "Refused"}<//>
  </span>
`;

function Action({ version, live, actions }) {
  if (version.version === live) return html`<${Badge} tone="accent">Live<//>`;
  const wasLiveBefore = version.version < live && version.promoted_at !== null;
  const [verb, act] = wasLiveBefore ? ["Roll back", actions.rollBack] : ["Promote", actions.promote];
  return html`<button
    class="button small"
    aria-label="${verb}: version ${version.version}"
    onClick=${() => act(version)}
  >
    ${verb}
  </button>`;
}
