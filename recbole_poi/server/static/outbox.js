// Sends writes, and tells what became of them. One that fails stays until it is sent again or dismissed.

import { call } from "./api.js";
import { button, byId, closeButton, element } from "./elements.js";
import { nameOf } from "./words.js";

export class Outbox {
  #entries = []; // each has a write, the user who was shown at the click, and a status: sending, failed or done
  #user = "";
  #turn = Promise.resolve();

  constructor({ onWritten, onFailure }) {
    Object.assign(this, { onWritten, onFailure });
  }

  set user(user) {
    if (user === this.#user) return;
    this.#user = user;
    this.#keep((entry) => entry.status !== "done");
  }

  send(write, shownUser = this.#user) {
    const earlier = this.#entries.find((entry) => entry.write.subject === write.subject && entry.status !== "done");
    // An unconfirmed check-in may have been stored. With its own time it counts once, and with a new one twice.
    if (earlier?.write.path === "checkins" && write.path === "checkins") {
      if (earlier.status === "sending") return;
      write = earlier.write;
    }
    const entry = { write, shownUser, status: "sending" };
    this.#entries.push(entry);
    this.#keep((other) => other !== earlier && other.status !== "done");
    // One at a time, so that the store takes them in the order of the clicks.
    const delivery = this.#turn.then(() => call(write.path, write.body));
    this.#turn = delivery.catch(() => {});
    delivery.then(() => this.#confirmed(entry), (error) => this.#failed(entry, error));
  }

  #confirmed(entry) {
    entry.status = "done";
    this.#keep((other) => other === entry || other.status !== "done");
    this.onWritten(entry.write);
  }

  #failed(entry, error) {
    Object.assign(entry, { status: "failed", error });
    this.#keep(() => true);
    this.onFailure(error);
  }

  #keep(wanted) {
    this.#entries = this.#entries.filter(wanted);
    byId("notices").replaceChildren(...this.#entries.map((entry) => this.#notice(entry)));
  }

  #notice(entry) {
    const { write, shownUser, status } = entry;
    if (status === "sending") return element("li", status, element("span", "", "Sending…"));
    // Where one user has been isn't told on another's page.
    const isPersonal = write.user || write.place.hidden;
    const name = isPersonal && shownUser !== this.#user ? "a place" : nameOf(write.place);
    const dismiss = closeButton(() => this.#keep((other) => other !== entry), "Dismiss");
    if (status === "failed") {
      const words = element("span", "", `${write.failed(name)} ${entry.error.message}`);
      return element("li", status, words, button(() => this.send(write, shownUser), "Try again"), dismiss);
    }
    const undo = write.undo && button(() => this.send(write.undo, shownUser), "Undo");
    return element("li", status, element("span", "", write.done(name)), undo, dismiss);
  }
}
