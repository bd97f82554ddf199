import { go, link } from "../../address.js";
import { get } from "../../api.js";
import { useLoad } from "../../loading.js";
import { Heading, ModelChoice } from "../../parts/layout.js";
import { Picker } from "../../parts/picker.js";
import { html } from "../../ui.js";
import { isSampled, liveVersion } from "../models/metrics.js";
import { Comparison } from "./comparison.js";
import { History } from "./history.js";
import { Recommendations } from "./recommendations.js";
import { Busiest, Tags } from "./shared.js";

export function UsersPage({ parameters, models, model }) {
  const userId = parameters.get("user_id");
  return html`
    <${Heading}
      title=${userId ? `User ${userId}` : "Users"}
      about=${userId ? html`<${Profile} key=${userId} userId=${userId} />` : "See what someone did, what they are shown, and why."}
    >
      <${Picker}
        kind="users"
        label="Find a user by ID"
        onPick=${(user_id) => go(link("users", { user_id }))}
      />
      <${ModelChoice} models=${models} model=${model} />
    <//>
    ${
      userId
        ? html`<${User} key=${userId} userId=${userId} model=${model} parameters=${parameters} />`
        : html`<${Busiest} kind="users" title="The most active users" />`
    }
  `;
}

function Profile({ userId }) {
  const { data, error } = useLoad(() => get("users", { user_id: userId }), [userId]);
  if (error?.status === 404) return "Nothing is stored about this user.";
  return html`<span class="tags">
    ${data?.tags.length ? html`<${Tags} tags=${data.tags} />` : data && "No tags"}
  </span>`;
}

function User({ userId, model, parameters }) {
  const who = { model: model.model, user_id: userId };
  const strategy = isSampled(liveVersion(model)) ? (parameters.get("strategy") ?? "best") : undefined;
  const list = useLoad(
    () => get("recommendations", { ...who, strategy }),
    [who, strategy, model.live_version],
  );
  const items = list.data?.items ?? [];
  const pair = [
    parameters.get("item_a") ?? items[0]?.item_id,
    parameters.get("item_b") ?? items.at(-1)?.item_id,
  ];
  return html`
    <div class="columns explorer">
      <${History} who=${who} />
      <${Recommendations} who=${who} list=${list} strategy=${strategy} />
    </div>
    ${pair.every(Boolean) && html`<${Comparison} who=${who} pair=${pair} />`}
  `;
}
