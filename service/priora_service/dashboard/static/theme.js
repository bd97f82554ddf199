// Light or dark: the system's choice, until the user makes their own.
import { useEffect, useState } from "./ui.js";

const THEME = "priora.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const current = () => localStorage.getItem(THEME) ?? (systemIsDark.matches ? "dark" : "light");

function apply() {
  document.documentElement.style.colorScheme = current();
  dispatchEvent(new Event("themechange"));
}

export function setTheme(theme) {
  localStorage.setItem(THEME, theme);
  apply();
}

export function useTheme() {
  const [theme, follow] = useState(current);
  useEffect(() => {
    const listener = () => follow(current());
    addEventListener("themechange", listener);
    return () => removeEventListener("themechange", listener);
  }, []);
  return theme;
}

systemIsDark.addEventListener("change", apply);
apply();
