// What is asked: the form's fields, the pin and the added visits.
// It is kept in the browser's history entry, so that Back works and no id gets into a URL.

import { byId } from "./elements.js";

const FIELDS = ["user", "question", "category", "k", "km", "new-only", "open-now", "show-past"];
const MOST_PLACES = 1000;
const DEFAULTS = { k: 10, within_km: 2 };
const TASKS = { future: "Where will they go?", new: "What will they discover?", next: "Where next?" };

const valueKey = (id) => (byId(id).type === "checkbox" ? "checked" : "value");

export class Form {
  asked;
  #questions = new Map(); // by the value of their option
  #typing = null; // while an id is being typed: the visits that go with it

  // `onChange` is told what was asked before, and `typing` or the map's earlier `view` where they apply.
  constructor(model, onChange) {
    this.onChange = onChange;
    this.#offer(model);
    const blank = { user: "", category: "", k: "", km: "", visits: [], pin: null };
    const unticked = { "new-only": false, "open-now": false, "show-past": false };
    this.fresh = { ...blank, ...unticked, question: model.default_task };
    this.#restore(history.state);

    byId("request").hidden = false;
    byId("request").onsubmit = (event) => event.preventDefault();
    byId("request").onchange = ({ target }) => FIELDS.includes(target.id) && this.change();
    byId("user").oninput = () => this.#typed();
    byId("user").onblur = () => (this.#typing = null);
    onpopstate = ({ state }) => {
      const before = this.asked;
      this.#restore(state);
      onChange(before, { view: state?.view });
    };
  }

  get question() {
    return this.#questions.get(this.asked.question);
  }

  get km() {
    return Number(this.asked.km || this.question.defaults.within_km);
  }

  // The body for /recommend.
  get request() {
    const { asked } = this;
    const k = Number(asked.k || this.question.defaults.k);
    if (!(Number.isInteger(k) && k >= 1 && k <= MOST_PLACES)) throw new RangeError("Ask for 1 to 1,000 places.");
    if (asked.pin && !(this.km > 0)) throw new RangeError("The distance from the pin must be more than 0 km.");
    return {
      ...this.question.fields,
      k,
      history: asked.visits.map(({ poi }) => poi),
      ...(asked.user && { user: asked.user }),
      ...(asked.category && { category: asked.category }),
      ...(asked["new-only"] && { new_only: true }),
      ...(asked["open-now"] && { open_at: "now" }),
      ...(asked.pin && { near: [asked.pin.latitude, asked.pin.longitude], within_km: this.km }),
    };
  }

  change(changes = {}) {
    const before = this.asked;
    const fields = Object.fromEntries(FIELDS.map((id) => [id, byId(id)[valueKey(id)]]));
    const asked = { ...before, ...fields, user: before.user, ...changes };
    this.#typing = null;
    if (JSON.stringify(asked) === JSON.stringify(before)) return;
    history.pushState({ ...history.state, asked }, "");
    this.#set(asked);
    this.onChange(before, {});
  }

  // The user changes with every key, so that the page never acts for another than the field names.
  #typed() {
    const before = this.asked;
    const user = byId("user").value.trim();
    if (user === before.user) return;
    const remember = this.#typing ? "replaceState" : "pushState";
    // Visits that were added for nobody go to whoever is named. Those of a user end with them.
    this.#typing ??= { visits: before.user ? [] : before.visits };
    this.asked = { ...before, user, visits: this.#typing.visits };
    history[remember]({ ...history.state, asked: this.asked }, "");
    this.onChange(before, { typing: true });
  }

  // The entry may be from before the server was started with other settings.
  #restore(entry) {
    const asked = { ...this.fresh, ...entry?.asked };
    if (!this.#questions.has(asked.question)) asked.question = this.fresh.question;
    if (![...byId("category").options].some(({ value }) => value === asked.category)) asked.category = "";
    this.#typing = null;
    this.#set(asked);
  }

  #set(asked) {
    this.asked = asked;
    for (const id of FIELDS) byId(id)[valueKey(id)] = asked[id];
    byId("k").placeholder = this.question.defaults.k;
    byId("km").placeholder = this.question.defaults.within_km;
    byId("around").hidden = !asked.pin;
  }

  #offer(model) {
    for (const [task, label] of Object.entries(TASKS)) {
      this.#questions.set(task, { fields: { task }, defaults: DEFAULTS });
      byId("tasks").append(new Option(label, task));
    }
    byId("users").append(...model.some_users.map((user) => new Option("", user)));
    for (const name of model.categories) byId("categories").append(new Option(name, name));
    byId("category").disabled = !model.categories.length;
  }
}
