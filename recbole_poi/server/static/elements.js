// Elements. Names and ids are users' text, so they only ever go into text nodes.

export const byId = (id) => document.getElementById(id);

// Children that are false or empty are left out.
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter(Boolean));
  return made;
}

export function button(action, ...children) {
  // The second half of a double click may land on a button that the first half has brought up.
  const onclick = (event) => event.detail < 2 && action();
  return Object.assign(element("button", "", ...children), { type: "button", onclick });
}

export function closeButton(action, label) {
  return Object.assign(button(action, "×"), { className: "close", ariaLabel: label, title: label });
}

export function link(action, text) {
  return Object.assign(button(action, text), { className: "link" });
}

export const details = (...parts) => element("span", "details quiet", parts.filter(Boolean).join(" · "));
export const tag = (text) => element("span", "tag", text);
