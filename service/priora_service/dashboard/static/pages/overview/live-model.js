import { link } from "../../address.js";
import { count, fixed, percent, relative } from "../../format.js";
import { Badge, Card } from "../../parts/layout.js";
import { html } from "../../ui.js";
import { headline, liveVersion } from "../models/metrics.js";

export function LiveModel({ model }) {
  const version = liveVersion(model);
  const { data, evaluation } = version.metrics;
  const size = data ? ` on ${count(data.interactions)} interactions` : "";
  const about = `Version ${version.version}, trained ${relative(version.created_at)}${size}`;
  return html`
    <${Card}
      title=${html`<a href=${link("models", { model: model.model })}>${model.model}</a>`}
      about=${about}
      controls=${html`<${Badge}>${version.algorithm}<//>`}
    >
      ${
        evaluation
          ? html`<${Quality} ...${headline(evaluation)} rival=${evaluation.baseline_name} />`
          : html`<p class="note">This version was not evaluated, so its quality is unknown.</p>`
      }
    <//>
  `;
}

function Quality({ name, lowerIsBetter, model, baseline, rival }) {
  const ratio = model.value / baseline.value;
  const isAhead = lowerIsBetter ? ratio < 1 : ratio > 1;
  const gap = `${percent(Math.abs(ratio - 1))} ${isAhead ? "better" : "worse"} than`;
  const standing = !Number.isFinite(ratio) ? "Against" : isAhead && ratio >= 2 ? `${ratio.toFixed(1)}×` : gap;
  const row = (label, { value }, tone) => html`
    <span>${label}</span>
    <meter class=${tone} aria-label=${label} max=${Math.max(model.value, baseline.value)} value=${value} />
    <span class="number">${fixed(value, 3)}</span>
  `;
  return html`
    <div class="quality">
      <p>${name} <span class="note">${lowerIsBetter ? "lower" : "higher"} is better</span></p>
      <${Badge} tone=${isAhead ? "good" : "warning"}>${standing} the baseline<//>
    </div>
    <div class="against">
      ${row("This model", model, "")}${row(`Baseline: ${rival}`, baseline, "neutral")}
    </div>
  `;
}
