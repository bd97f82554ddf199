// Calls to the public API, with the key that this tab was given.
import { toQuery } from "./address.js";

const KEY = "priora.key";

class ApiError extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const rememberKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);

export const get = (route, parameters = {}, key) => call(`v1/${route}${toQuery(parameters)}`, {}, key);

export const post = (route, body) =>
  call(`v1/${route}`, {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
  });

async function call(url, request, key = sessionStorage.getItem(KEY)) {
  const headers = { ...request.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(url, { ...request, headers }).catch(() => {
    throw new ApiError(0, "Priora cannot be reached. Is it still running?");
  });
  if (response.ok) return response.json();
  // A proxy's error may not be JSON.
  const problem = await response.json().catch(() => ({}));
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  throw new ApiError(
    response.status,
    problem.detail ?? `The server answered with status ${response.status}.`,
  );
}
