// How a list of recommendations shows where it came from and what each item scored.
import { fixed } from "../../format.js";
import { Chart, painted } from "../../parts/chart.js";
import { html } from "../../ui.js";

const SOURCES = {
  model: "From the trained taste",
  "fold-in": "From the latest interactions, with no retraining",
  profile: "From the user's tags, as there is no history to go on",
  popular: "What is popular, as there is no taste to go on",
};

const RANKED = ["What is popular now, as there is no taste to go on", "From taste, recent actions and trends"];

const BAR = { grouped: false, barThickness: 8, borderRadius: 4, borderSkipped: false };

export function describe({ source, model_version: version, ranked, items }) {
  if (version === null) return "What is popular, as no model has been trained.";
  const bars = items.some((item) => item.lower !== null) ? " Bars: 90% intervals." : "";
  return `${ranked ? RANKED[source === "popular" ? 0 : 1] : SOURCES[source]} (version ${version}).${bars}`;
}

/** The range that the bars of one list share. */
export function scaleOf(items) {
  const ends = items.flatMap(({ score, lower, upper }) => [lower ?? score, upper ?? score]);
  return { min: Math.min(...ends), max: Math.max(...ends) };
}

export function Score({ item: { score, lower, upper }, scale }) {
  const bar =
    lower === null
      ? html`<meter aria-label="Score" min=${Math.min(0, scale.min)} max=${scale.max} value=${score} />`
      : html`<${Interval} score=${score} lower=${lower} upper=${upper} scale=${scale} />`;
  return html`<span class="score">${bar}<span class="number">${fixed(score)}</span></span>`;
}

function Interval({ score, lower, upper, scale }) {
  const bar = (label, ends, fill) => ({ label, data: [ends], ...painted(fill), ...BAR });
  const build = (colour) => ({
    type: "bar",
    data: {
      labels: [""],
      datasets: [
        { type: "line", label: "Score", data: [score], ...painted(colour("accent")), pointRadius: 3.5 },
        bar("Interval", [lower, upper], colour("band")),
        bar("Scale", [scale.min, scale.max], colour("sunken")),
      ],
    },
    options: {
      indexAxis: "y",
      events: [],
      plugins: { legend: { display: false } },
      scales: { x: { display: false, ...scale }, y: { display: false, offset: true } },
    },
  });
  const [from, to] = [fixed(lower, 1), fixed(upper, 1)];
  return html`
    <span class="interval">
      <${Chart}
        size="inline"
        label="90% interval from ${from} to ${to}"
        build=${build}
        inputs=${[score, lower, upper, scale]}
      />
      <span class="note number" aria-hidden="true">${from} to ${to}</span>
    </span>
  `;
}
