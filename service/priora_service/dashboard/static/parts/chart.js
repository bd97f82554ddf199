// Chart.js in the page's colours.
import { useTheme } from "../theme.js";
import { html, useLayoutEffect, useRef } from "../ui.js";

const { Chart: ChartJs } = globalThis;
const { defaults } = ChartJs;

defaults.animation = false;
defaults.maintainAspectRatio = false;
defaults.locale = "en";
defaults.interaction = { ...defaults.interaction, mode: "nearest", axis: "x", intersect: false };
defaults.set("font", { family: getComputedStyle(document.body).fontFamily, size: 11.5 });
defaults.set("elements.line", { borderWidth: 2, borderJoinStyle: "round" });
defaults.set("scale", {
  border: { display: false },
  grid: { drawTicks: false },
  ticks: { padding: 8, maxRotation: 0 },
});
defaults.set("plugins.legend", {
  position: "bottom",
  labels: { usePointStyle: true, boxWidth: 7, boxHeight: 7, padding: 12 },
});
defaults.set("plugins.tooltip", { padding: 10, cornerRadius: 8, boxPadding: 4, usePointStyle: true });

// A canvas is not redrawn by itself when its font arrives.
document.fonts.addEventListener("loadingdone", () =>
  Object.values(ChartJs.instances).forEach((chart) => chart.update()),
);

/** `build` makes a Chart.js configuration from a function that looks up colours. It runs when `inputs` change. */
export function Chart({ label, size = "", build, inputs }) {
  const canvas = useRef();
  const theme = useTheme();
  useLayoutEffect(() => {
    const colour = (name) => resolve(canvas.current, name);
    defaults.color = colour("muted");
    defaults.borderColor = colour("line");
    const chart = new ChartJs(canvas.current, build(colour));
    return () => chart.destroy();
  }, [theme, JSON.stringify(inputs)]);
  return html`<div class="chart ${size}"><canvas ref=${canvas} role="img" aria-label=${label} /></div>`;
}

export const painted = (colour) => ({ borderColor: colour, backgroundColor: colour });

export const axis = (text, options = {}) => ({ title: { display: true, text, padding: 0 }, ...options });

/** A variable holds both themes' colours, and only a property that uses it tells which applies. */
function resolve(element, name) {
  element.style.color = `var(--${name})`;
  return getComputedStyle(element).color;
}
