// Calls to the server.

const PATIENCE_MS = 30_000; // longer than the server waits for its store

// It fails with a message for people, and the status.
export async function call(path, body, signal) {
  const token = sessionStorage.getItem("token");
  const options = {
    headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
    signal: AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]),
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server doesn't answer.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;

  const { status } = response;
  const messages = {
    401: token ? "The server doesn't take this token. It may have changed." : "This server needs its token.",
    403: answer?.detail,
    422: answer?.field === "category" ? "No place has that category now." : answer?.detail,
    503: answer && "The server can't do that just now.",
  };
  throw Object.assign(new Error(messages[status] || `The server has a problem (status ${status}).`), { status });
}

// Places that anybody may be shown.
export async function findPlaces(query, signal) {
  return (await call(`places?${new URLSearchParams(query)}`, null, signal)).places;
}

// Each call of the result cancels the one before, whose answer or failure then never comes.
// `work` is given the signal of that, and then the call's arguments.
export function latestOnly(work) {
  let latest;
  return (...given) => {
    latest?.abort();
    latest = new AbortController();
    const { signal } = latest;
    const unlessCancelled = (settle) => (outcome) => signal.aborted || settle(outcome);
    return new Promise((resolve, reject) => {
      work(signal, ...given).then(unlessCancelled(resolve), unlessCancelled(reject));
    });
  };
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
