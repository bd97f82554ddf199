// A user's list. Each item opens to show why it is there.
import { link } from "../../address.js";
import { get } from "../../api.js";
import { fixed, nameOf } from "../../format.js";
import { useLoad } from "../../loading.js";
import { Icon } from "../../parts/icons.js";
import { Badge, Card, Segments } from "../../parts/layout.js";
import { Empty, Loaded } from "../../parts/states.js";
import { html, useState } from "../../ui.js";
import { Score, describe, scaleOf } from "./scores.js";
import { InteractionLabel, ItemLink } from "./shared.js";

const STRATEGIES = [
  ["best", "Best"],
  ["cautious", "Cautious"],
  ["explore", "Explore"],
];

export function Recommendations({ who, list, strategy }) {
  const strategies =
    strategy &&
    html`<${Segments} label="Strategy" parameter="strategy" value=${strategy} options=${STRATEGIES} />`;
  return html`
    <${Card} title="Recommendations" about=${list.data && describe(list.data)} controls=${strategies}>
      <${Loaded} from=${list} rows=${10}>
        ${({ items }) =>
          items.length === 0
            ? html`<${Empty} title="Nothing is left to recommend">Every item is seen, hidden or expired.<//>`
            : html`
                <ol class="rows">
                  ${items.map(
                    (item, at) => html`
                      <${Recommended}
                        key="${at} ${item.item_id}"
                        who=${who}
                        item=${item}
                        rank=${at + 1}
                        scale=${scaleOf(items)}
                      />
                    `,
                  )}
                </ol>
              `}
      <//>
    <//>
  `;
}

/** An explanation costs dozens of fold-ins, so it is asked for only when it is opened. */
function Recommended({ who, item, rank, scale }) {
  const [open, setOpen] = useState(rank === 1);
  return html`
    <li>
      <details open=${open} onToggle=${(event) => setOpen(event.target.open)}>
        <summary>
          <span class="rank number">${rank}</span>
          <span class="what">
            <span class="name">${nameOf(item)}</span>
            ${item.new && html`<${Badge} tone="accent">New<//>`}
          </span>
          <${Score} item=${item} scale=${scale} />
          <${Icon} name="chevron" />
        </summary>
        ${open && html`<${Explanation} who=${who} itemId=${item.item_id} />`}
      </details>
    </li>
  `;
}

function Explanation({ who, itemId }) {
  const explanation = useLoad(() => get("explanation", { ...who, item_id: itemId }), [who, itemId]);
  const reasons = ({ history }) => {
    const raising = history.filter(({ effect }) => effect > 0);
    return html`
      <p class="note">
        <span>
          ${raising.length ? "Why: the interactions that add the most to its score" : "No single interaction raises its score."}
        </span>
        <a href=${link("items", { item_id: itemId })}>Open the item</a>
      </p>
      <ul>
        ${raising.map(
          (influence) => html`
            <li>
              <${ItemLink} item=${influence} />
              <${InteractionLabel} ...${influence} />
              <span class="number effect">+${fixed(influence.effect, influence.effect < 0.095 ? 3 : 2)}</span>
            </li>
          `,
        )}
      </ul>
    `;
  };
  return html`<div class="explanation"><${Loaded} from=${explanation} rows=${3}>${reasons}<//></div>`;
}
