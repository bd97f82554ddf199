// Training runs: the one under way, and those before it.
import { changed } from "../../address.js";
import { capitalised, duration, percent } from "../../format.js";
import { Badge, Card, Prose, Table, When } from "../../parts/layout.js";
import { Empty, Loaded, Notice } from "../../parts/states.js";
import { html } from "../../ui.js";

const TONES = { published: "good", held: "warning", refused: "error", failed: "error", running: "accent" };
const TRIGGERS = { command: "Command line", request: "Request", schedule: "Schedule", interactions: "New interactions" };

export const isUnfinished = ({ status }) => status === "queued" || status === "running";

export function Progress({ run, scheduler }) {
  if (run.status === "queued" && !scheduler.running) {
    return html`
      <${Notice} tone="warning">
        Run ${run.run_id} is queued, but no scheduler is running to carry it out. Start <code>priora schedule</code>.
      <//>
    `;
  }
  const stage = run.status === "queued" ? "waiting for the scheduler" : (run.stage ?? "starting");
  return html`
    <div class="card progress" role="status">
      <p><strong>Run ${run.run_id}</strong> ${capitalised(stage)}</p>
      <span class="number">${run.progress !== null && percent(run.progress)}</span>
      ${run.progress === null
        ? html`<progress key="unknown" aria-label="Training" />`
        : html`<progress key="known" aria-label="Training" value=${run.progress} />`}
    </div>
  `;
}

export function Runs({ training }) {
  const scheduler = training.data?.scheduler;
  const about = scheduler?.running
    ? html`The next is scheduled <${When} time=${scheduler.next_run_at} />, by <code>${scheduler.cron}</code> in ${scheduler.timezone}.`
    : scheduler && html`No scheduler is running. <code>priora schedule</code> carries out scheduled and requested runs.`;
  return html`
    <${Card} title="Training runs" about=${about}>
      <${Loaded} from=${training}>
        ${({ runs }) => runs.length
          ? html`<${Table} label="Training runs" columns=${["Run", "Asked for", "By", "Took", "Outcome"]}>${runs.map(row)}<//>`
          : html`<${Empty} title="There has been no run yet" />`}
      <//>
    <//>
  `;
}

const row = (run) => html`
  <tr key=${run.run_id}>
    <th scope="row" class="number">${run.run_id}</th>
    <td><${When} time=${run.requested_at} /></td>
    <td class="optional">${TRIGGERS[run.trigger]}</td>
    <td class="number">${run.started_at && run.finished_at && duration((new Date(run.finished_at) - new Date(run.started_at)) / 1000)}</td>
    <td>
      <${Badge} tone=${TONES[run.status]}>${capitalised(run.status)}<//>
      ${run.version && html`<a class="beside" href=${changed({ version: run.version })}>v${run.version}</a>`}
      ${run.cause && html`<span class="note below cause"><${Prose} text=${capitalised(run.cause)} /></span>`}
    </td>
  </tr>
`;
