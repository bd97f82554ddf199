// The small pieces that every page is made of.
import { changed, go } from "../address.js";
import { date, relative } from "../format.js";
import { html, useEffect, useId } from "../ui.js";
import { Icon } from "./icons.js";

/** A new title is a new page, as far as the user can tell. */
export function Heading({ title, about, children }) {
  useEffect(() => {
    document.title = `${title} · Priora`;
    scrollTo(0, 0);
  }, [title]);
  return html`
    <div class="heading">
      <div>
        <h1>${title}</h1>
        <p>${about}</p>
      </div>
      <div class="controls">${children}</div>
    </div>
  `;
}

export function Card({ title, about, controls, children }) {
  const id = useId();
  return html`
    <section class="card" aria-labelledby=${id}>
      <header>
        <div>
          <h2 id=${id}>${title}</h2>
          ${about && html`<p>${about}</p>`}
        </div>
        ${controls && html`<div class="controls">${controls}</div>`}
      </header>
      ${children}
    </section>
  `;
}

/** `tone` is good, warning, error or accent. Without one it is neutral. */
export const Badge = ({ tone = "", children }) => html`<span class="badge ${tone}">${children}</span>`;

export const When = ({ time }) => html`<time datetime=${time} title=${date(time)}>${relative(time)}</time>`;

/** Text in which `backticks` mark commands, as in the service's messages. */
export const Prose = ({ text }) =>
  text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? html`<code>${part}</code>` : part));

export const Command = ({ line }) => html`<pre tabindex="0"><code>${line}</code></pre>`;

/** A choice that is kept in one parameter of the address. `options` are pairs of a value and its label. */
export const Segments = ({ label, parameter, value, options }) => html`
  <div class="segments" role="group" aria-label=${label}>
    ${options.map(
      ([option, text]) =>
        html`<a href=${changed({ [parameter]: option })} aria-current=${option === value}>${text}</a>`,
    )}
  </div>
`;

/** Left out when there is nothing to choose between. */
export function Choice({ label, value, options, onChoose }) {
  const all = [...new Set([...options, value])];
  return (
    all.length > 1 &&
    html`
      <label class="choice">
        <span>${label}</span>
        <select value=${value} onChange=${(event) => onChoose(event.target.value)}>
          ${all.map((option) => html`<option value=${option}>${option}</option>`)}
        </select>
        <${Icon} name="chevron" />
      </label>
    `
  );
}

export function ModelChoice({ models, model }) {
  const names = models.data?.map((listed) => listed.model) ?? [];
  const choose = (name) => go(changed({ model: name, version: null }));
  return html`<${Choice} label="Model" value=${model.model} options=${names} onChoose=${choose} />`;
}

/** `columns` are the headings. Each child is a row. */
export const Table = ({ label, columns, children }) => html`
  <div class="table" role="group" aria-label=${label} tabindex="0">
    <table>
      <thead>
        <tr>
          ${columns.map((column) => html`<th scope="col">${column}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${children}
      </tbody>
    </table>
  </div>
`;
