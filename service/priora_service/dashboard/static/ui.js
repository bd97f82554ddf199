// Preact with tagged templates. What a template interpolates becomes text, and never markup.
import htm from "./vendor/htm/htm.min.js";
import { h } from "./vendor/preact/preact.min.js";

export { render } from "./vendor/preact/preact.min.js";
export * from "./vendor/preact/hooks.min.js";
export const html = htm.bind(h);
