// Which of two items a user would prefer, and where each stands in their list.
import { changed, go } from "../../address.js";
import { get } from "../../api.js";
import { count, percent } from "../../format.js";
import { useLoad } from "../../loading.js";
import { Card } from "../../parts/layout.js";
import { Picker } from "../../parts/picker.js";
import { Loaded } from "../../parts/states.js";
import { html } from "../../ui.js";
import { ItemLink } from "./shared.js";

const RULES = {
  unknown: "there is no such item",
  deleted: "it was deleted",
  hidden: "it is hidden",
  expired: "it has expired",
  disliked: "the user disliked it",
  seen: "the user has already seen it",
};

export function Comparison({ who, pair }) {
  const [item_a, item_b] = pair;
  const compared = useLoad(
    () =>
      Promise.all([
        get("preference", { ...who, item_a, item_b }),
        ...pair.map((item_id) => get("explanation", { ...who, item_id })),
      ]),
    [who, pair],
  );
  const picker = (parameter, label) => html`
    <${Picker} kind="items" label=${label} onPick=${(id) => go(changed({ [parameter]: id }))} />
  `;
  return html`
    <${Card} title="Compare two items" about="The chance that this user prefers each to the other.">
      <div class="pair">
        ${picker("item_a", "Choose the first item")}${picker("item_b", "Choose the second item")}
      </div>
      <${Loaded} from=${compared} rows=${3}>
        ${([{ probability, known }, a, b]) => html`
          <div class="pair">
            <${Side} item=${a} chance=${probability} /><${Side} item=${b} chance=${1 - probability} />
          </div>
          <meter class="split" aria-label="The chance that the first is preferred" value=${probability} />
          ${!known && html`<p class="note">The model does not know the user or one of the items, so this is a guess.</p>`}
        `}
      <//>
    <//>
  `;
}

const Side = ({ item, chance }) => html`
  <div class="side">
    <strong class="number">${percent(chance)}</strong>
    <${ItemLink} item=${item} />
    <span class="note">
      ${item.removed_by ? `Not listed: ${RULES[item.removed_by]}` : `Number ${count(item.rank)} in their list`}
    </span>
  </div>
`;
