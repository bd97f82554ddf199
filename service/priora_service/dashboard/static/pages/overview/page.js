import { link } from "../../address.js";
import { get } from "../../api.js";
import { count, date, relative } from "../../format.js";
import { useLoad } from "../../loading.js";
import { Badge, Heading, Prose } from "../../parts/layout.js";
import { Loaded, Notice } from "../../parts/states.js";
import { html } from "../../ui.js";
import { Activity } from "./activity.js";
import { FirstSteps } from "./first-steps.js";
import { LiveModel } from "./live-model.js";

export function OverviewPage({ parameters, models }) {
  const days = parameters.get("days");
  const overview = useLoad(
    () => get("overview", { days }),
    [days],
    () => 10,
  );
  const training = useLoad(
    () => get("training-runs", { limit: 1 }),
    [],
    () => 10,
  );
  const live = models.data?.filter((model) => model.live_version !== null);
  const allIsWell = live?.length > 0 && overview.data?.problems.length === 0 && !overview.error;

  return html`
    <${Heading} title="Overview" about="What has come in, and how well the live models are doing.">
      ${allIsWell && html`<${Badge} tone="good">Nothing needs attention<//>`}
    <//>
    <${Loaded} from=${overview} rows=${8}>
      ${(data) => html`
        ${data.problems.map((problem) => html`<${Problem} ...${problem} />`)}
        ${live?.length === 0 && html`<${FirstSteps} overview=${data} />`}
        ${
          (data.interactions > 0 || live?.length > 0) &&
          html`
            <${Counts} overview=${data} scheduler=${training.data?.scheduler} />
            <${Activity} activity=${data.activity} days=${days} />
          `
        }
        <div class="columns">
          ${live?.map((model) => html`<${LiveModel} key=${model.model} model=${model} />`)}
        </div>
      `}
    <//>
  `;
}

const Problem = ({ severity, model, message }) => html`
  <${Notice} tone=${severity}>
    ${model && html`<a href=${link("models", { model })}>${model}</a>`}
    <${Prose} text=${model ? `: ${message}` : message} />
  <//>
`;

function Counts({ overview, scheduler }) {
  const { interactions, users, items, available_items: available } = overview;
  const perUser = users
    ? `${count(Math.round(interactions / users))} per user, on average`
    : "None are stored";
  return html`
    <dl class="counts">
      <${Count} label="Interactions" value=${count(interactions)} note=${perUser} />
      <${Count} label="Users" value=${count(users)} note="With an interaction" />
      <${Count}
        label="Items"
        value=${count(items)}
        note="${available === items ? "All" : count(available)} can be recommended"
      />
      <${Count} label="Next training run" ...${nextRun(scheduler)} />
    </dl>
  `;
}

function nextRun(scheduler) {
  if (!scheduler) return { value: "Unknown", note: "The schedule has not been read" };
  if (!scheduler.running) return { value: "None", note: "No scheduler is running" };
  const isDue = new Date(scheduler.next_run_at) <= Date.now();
  return { value: isDue ? "Due now" : relative(scheduler.next_run_at), note: date(scheduler.next_run_at) };
}

const Count = ({ label, value, note }) =>
  html`<div>
    <dt>${label}</dt>
    <dd class="value">${value}</dd>
    <dd class="note">${note}</dd>
  </div>`;
