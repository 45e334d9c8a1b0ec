// What the page can write to the store.
//
// A write has all that it needs from the click on, so it is the same whenever it is sent:
//   path, body    what is sent
//   user, place   whom and what it is about
//   subject       of two writes with one subject, only the later is wanted
//   done, failed  its words, given the place's name
//   undo          the write that takes it back

export function checkin(user, place) {
  const body = { checkins: [{ user, poi: place.poi, time: new Date().toISOString() }] };
  return {
    path: "checkins",
    body,
    user,
    place,
    subject: JSON.stringify(["checkin", user, place.poi]),
    done: (name) => `Recorded a check-in for ${user} at ${name}.`,
    failed: (name) => `The check-in for ${user} at ${name} wasn't confirmed.`,
  };
}

export function closing(place, closed) {
  const write = (closed) => ({
    path: "places",
    body: { places: [{ poi: place.poi, closed }] },
    place,
    closed,
    subject: JSON.stringify(["closing", place.poi]),
    done: (name) => (closed ? `${name} is closed, and listed to nobody.` : `${name} is open again.`),
    failed: (name) => `${closed ? "Closing" : "Reopening"} ${name} wasn't confirmed.`,
  });
  return { ...write(closed), undo: write(!closed) };
}
