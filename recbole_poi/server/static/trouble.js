// What the page shows when it can't read from the server: the reason, and a way on.

import { byId } from "./elements.js";

// Without an error, it takes the last one away. A RangeError is a mistake in the form, which no retry mends.
export function showError(error) {
  const needsToken = error?.status === 401;
  byId("error").textContent = error?.message ?? "";
  byId("login").hidden = !needsToken;
  byId("retry").hidden = !error || error instanceof RangeError || needsToken;
  if (error) byId("error").scrollIntoView({ block: "nearest" });
  if (needsToken) byId("token").focus();
}

export function onRetry(load) {
  byId("retry").onclick = load;
  byId("login").onsubmit = (event) => {
    event.preventDefault();
    const token = byId("token").value.trim();
    if (!/^[!-~]+$/.test(token)) return showError({ status: 401, message: "A token has no spaces or accents." });
    sessionStorage.setItem("token", token); // for this tab only
    byId("token").value = "";
    load();
  };
}
