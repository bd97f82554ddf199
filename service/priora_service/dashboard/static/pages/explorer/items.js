import { go, link } from "../../address.js";
import { get } from "../../api.js";
import { nameOf } from "../../format.js";
import { useLoad } from "../../loading.js";
import { Badge, Card, Heading, ModelChoice, When } from "../../parts/layout.js";
import { Picker } from "../../parts/picker.js";
import { Empty, Loaded, Skeleton } from "../../parts/states.js";
import { html } from "../../ui.js";
import { Score, scaleOf } from "./scores.js";
import { Busiest, ItemLink, Tags, UserLink } from "./shared.js";

export function ItemsPage({ parameters, models, model }) {
  const itemId = parameters.get("item_id");
  const stored = useLoad(async () => (itemId ? get("items", { item_id: itemId }) : undefined), [itemId]);
  const item = stored.busy ? undefined : stored.data;
  const what = { model: model.model, item_id: itemId };

  function content() {
    if (!itemId) return html`<${Busiest} kind="items" title="The most popular items" />`;
    if (stored.busy) return html`<${Skeleton} rows=${10} />`;
    if (stored.error?.status === 404) {
      return html`<div class="card">
        <${Empty} title="There is no such item">Search above by a part of its ID or title.<//>
      </div>`;
    }
    return html`<div class="columns"><${Neighbours} what=${what} /><${Audience} what=${what} /></div>`;
  }

  return html`
    <${Heading}
      title=${item ? nameOf(item) : itemId || "Items"}
      about=${itemId ? html`<${Facts} item=${item} />` : "See what an item is like, and who would want it."}
    >
      <${Picker}
        kind="items"
        label="Find an item by title or ID"
        onPick=${(item_id) => go(link("items", { item_id }))}
      />
      <${ModelChoice} models=${models} model=${model} />
    <//>
    ${content()}
  `;
}

function Facts({ item }) {
  const hasExpired = item?.expires_at && new Date(item.expires_at) <= Date.now();
  return html`
    <span class="tags">
      Item ${item?.title && item.item_id}
      <${Tags} tags=${item?.tags ?? []} />
      ${item?.hidden && html`<${Badge} tone="warning">Hidden<//>`}
      ${
        item?.expires_at &&
        html`
          <${Badge} tone=${hasExpired ? "warning" : ""}>
            ${hasExpired ? "Expired " : "Expires "}<${When} time=${item.expires_at} />
          <//>
        `
      }
    </span>
  `;
}

function Neighbours({ what }) {
  const similar = useLoad(() => get("similar-items", what), [what]);
  const isPopular = similar.data?.source === "popular";
  const about = isPopular
    ? "What is popular, as nothing places this item yet."
    : "Those that suit the same tastes, by cosine.";
  const session = html`<a class="button small" href=${link("session", { item_id: what.item_id })}>
    Try in a session
  </a>`;
  return html`
    <${Card} title="Similar items" about=${about} controls=${session}>
      <${Loaded} from=${similar} rows=${10}>
        ${({ items }) =>
          items.length
            ? html`<${Ranking}
                entries=${items}
                max=${isPopular ? undefined : 1}
                name=${(item) => html`<${ItemLink} item=${item} />`}
              />`
            : html`<${Empty} title="There is no other item" />`}
      <//>
    <//>
  `;
}

function Audience({ what }) {
  const audience = useLoad(() => get("audience", what), [what]);
  return html`
    <${Card} title="Audience" about="The users most likely to want it, of those who have not seen it.">
      <${Loaded} from=${audience} rows=${10}>
        ${({ users }) =>
          users.length
            ? html`<${Ranking} entries=${users} name=${(user) => html`<${UserLink} user=${user} />`} />`
            : html`<${Empty} title="It has no audience">
                It is unavailable, everyone has seen it, or no model has been trained.
              <//>`}
      <//>
    <//>
  `;
}

function Ranking({ entries, name, max }) {
  const scale = { ...scaleOf(entries), ...(max && { max }) };
  const row = (entry, at) => html`
    <li>
      <span class="rank number">${at + 1}</span>
      <span class="what">${name(entry)}</span>
      <${Score} item=${{ score: entry.score, lower: null }} scale=${scale} />
    </li>
  `;
  return html`<ol class="rows">
    ${entries.map(row)}
  </ol>`;
}
