// The map. Leaflet takes a string for markup, so it is only ever given elements.

import { element } from "./elements.js";
import { Room, spread } from "./layout.js";
import { isLocated, nameOf } from "./words.js";

const REACH = 14; // pixels within which a click means a place
const CLEARANCE = 30; // pixels between the chosen place and an edge
const MANY_DOTS = 1200; // which would run together at their usual size
const MOST_NAMES = 60;
const LONGEST_NAME = 28;
const MOST_SPREAD = 50; // numbers that may be moved aside
const STREET_ZOOM = 16;
const FITTING = { paddingTopLeft: [50, 45], paddingBottomRight: [50, 55], animate: false };

const spot = (place) => [place.latitude, place.longitude];
const pointOf = (latlng) => ({ latitude: Math.max(-90, Math.min(90, latlng.lat)), longitude: latlng.wrap().lng });
const ruler = document.createElement("canvas").getContext("2d");

function marker(latlng, html, options = {}) {
  const icon = L.divIcon({ html, className: "", iconSize: [0, 0] });
  return L.marker(latlng, { icon, keyboard: false, ...options });
}

function shortName(place) {
  const letters = [...nameOf(place)];
  return letters.length > LONGEST_NAME ? `${letters.slice(0, LONGEST_NAME - 1).join("")}…` : letters.join("");
}

export class PlaceMap {
  #map;
  #layers = {};
  #places = [];
  #marks = [];

  constructor(container, tiles, { onPlace, onNothing, onPin, onMove }) {
    const zooms = { minZoom: 1, maxZoom: 20, zoomSnap: 0.25 };
    const map = L.map(container, { ...zooms, preferCanvas: true, worldCopyJump: true, attributionControl: false });
    this.#map = map.setView([20, 0], 2);
    for (const name of ["dots", "pin", "names", "marks", "chosen"]) this.#layers[name] = L.layerGroup().addTo(map);
    Object.assign(this, { onPlace, onPin });
    L.control.scale({ imperial: false }).addTo(map);
    if (tiles) {
      L.tileLayer(tiles.url, { maxZoom: 20, maxNativeZoom: 19, referrerPolicy: "origin" }).addTo(map);
      L.control.attribution({ prefix: element("span", "", tiles.credit).outerHTML }).addTo(map);
    }
    map.on("click", ({ latlng }) => {
      const [nearest] = this.near(pointOf(latlng));
      if (nearest) onPlace(nearest);
      else onNothing();
    });
    map.on("contextmenu", ({ latlng }) => onPin(pointOf(latlng)));
    map.on("zoomend", () => this.#drawMarks());
    map.on("moveend", () => {
      this.#drawNames();
      onMove();
    });
  }

  get centre() {
    return pointOf(this.#map.getCenter());
  }

  get view() {
    return { ...this.centre, zoom: this.#map.getZoom() };
  }

  set view(view) {
    this.#map.setView(spot(view), view.zoom, { animate: false });
  }

  get box() {
    const bounds = this.#map.getBounds().pad(0.2);
    return { south: bounds.getSouth(), west: bounds.getWest(), north: bounds.getNorth(), east: bounds.getEast() };
  }

  // `trim` is the share of outliers to leave out on each side.
  fit(places, trim = 0) {
    const located = places.filter(isLocated);
    if (!located.length) return;
    const axes = ["latitude", "longitude"].map((axis) => located.map((place) => place[axis]).sort((a, b) => a - b));
    const cut = Math.floor(trim * located.length);
    const corners = [cut, -1 - cut].map((at) => axes.map((values) => values.at(at)));
    this.#map.fitBounds(corners, { ...FITTING, maxZoom: STREET_ZOOM });
  }

  fitCircle(centre, km) {
    this.#map.fitBounds(L.latLng(spot(centre)).toBounds(2000 * km), { padding: [15, 15], animate: false });
  }

  goTo(place) {
    this.view = { ...place, zoom: Math.max(this.#map.getZoom(), STREET_ZOOM - 1) };
  }

  // Moves the map as little as brings the place into it, and out from under `cover`, a rectangle of the window.
  reveal(place, cover) {
    const map = this.#map;
    map.panInside(spot(place), { padding: [CLEARANCE, CLEARANCE], animate: false });
    const frame = map.getContainer().getBoundingClientRect();
    const { x, y } = map.latLngToContainerPoint(spot(place)).add([frame.left, frame.top]);
    const [right, up] = [cover.right + CLEARANCE - x, y - cover.top + CLEARANCE];
    const isCovered = right > 0 && up > 0 && cover.top < frame.bottom;
    const goesRight = right < up && cover.right + 2 * CLEARANCE < frame.right;
    if (isCovered) map.panBy(goesRight ? [-right, 0] : [0, up]);
  }

  // The places under a finger at this point, nearest first.
  near(point) {
    const pixels = (place) => this.#map.project(spot(place)).distanceTo(this.#map.project(spot(point)));
    const places = [...this.#marks.map(({ place }) => place), ...this.#places];
    const each = new Map(places.map((place) => [place.poi, place]));
    return [...each.values()].filter((place) => pixels(place) <= REACH).sort((a, b) => pixels(a) - pixels(b));
  }

  // The busiest first.
  setPlaces(places) {
    const radius = places.length > MANY_DOTS ? 1.5 : 2.5;
    const style = { radius, stroke: false, fillColor: "#7f9199", fillOpacity: 0.6, interactive: false };
    const dots = this.#layers.dots.clearLayers();
    this.#places = places.filter(isLocated);
    for (const place of this.#places) L.circleMarker(spot(place), style).addTo(dots);
    this.#drawNames();
  }

  // Both are lists of [place, element], the topmost first. Numbers move aside rather than cover each other.
  setMarks(numbers, others) {
    const marks = (pairs, isNumber) => pairs.map(([place, html]) => ({ place, html, isNumber }));
    this.#marks = [...marks(numbers, true), ...marks(others, false)].filter(({ place }) => isLocated(place));
    this.#drawMarks();
    this.#drawNames();
  }

  setPin(pin, km) {
    const layer = this.#layers.pin.clearLayers();
    if (!pin) return;
    marker(spot(pin), element("span", "pin"), { draggable: true, zIndexOffset: 1e6, title: "Drag to move the pin" })
      .on("dragend", ({ target }) => this.onPin(pointOf(target.getLatLng())))
      .addTo(layer);
    const style = { color: "#c2185b", weight: 1, fillOpacity: 0.04, interactive: false };
    if (km > 0) L.circle(spot(pin), { radius: 1000 * km, ...style }).addTo(layer);
  }

  setChosen(place) {
    const layer = this.#layers.chosen.clearLayers();
    for (const mark of this.#marks) mark.html.classList.toggle("chosen", mark.place.poi === place?.poi);
    const hasNumber = this.#marks.some((mark) => mark.isNumber && mark.place.poi === place?.poi);
    if (!place || !isLocated(place) || hasNumber) return;
    marker(spot(place), element("span", "ring"), { interactive: false, zIndexOffset: 1e6 }).addTo(layer);
  }

  #drawMarks() {
    const map = this.#map;
    const layer = this.#layers.marks.clearLayers();
    const numbers = this.#marks.filter((mark) => mark.isNumber).slice(0, MOST_SPREAD);
    const spots = spread(numbers.map(({ place }) => map.project(spot(place))));
    this.#marks.forEach((mark, position) => {
      const { place, html } = mark;
      mark.latlng = spots[position] ? map.unproject(spots[position]) : spot(place);
      if (spots[position]) {
        L.polyline([spot(place), mark.latlng], { color: "#7f9199", weight: 1.5, interactive: false }).addTo(layer);
      }
      html.title = nameOf(place);
      html.dataset.poi = place.poi;
      this.#clickable(place, mark.latlng, html, 100 * (this.#marks.length - position)).addTo(layer);
    });
  }

  // As many as fit: those of the marked places, then of the busiest.
  #drawNames() {
    const map = this.#map;
    const layer = this.#layers.names.clearLayers();
    const bounds = map.getBounds();
    const inView = (each) => bounds.contains(each.latlng);
    const marks = this.#marks.filter(inView).slice(0, 200);
    const dots = this.#places.map((place) => ({ place, latlng: spot(place) })).filter(inView);
    const room = new Room(map.getSize(), marks.map(({ latlng }) => map.latLngToContainerPoint(latlng)));
    const tried = new Set();
    let named = 0;
    for (const { place, latlng, html: isMarked } of [...marks, ...dots]) {
      if (tried.has(place.poi)) continue;
      tried.add(place.poi);
      const text = shortName(place);
      ruler.font = `${isMarked ? 600 : 400} 11px system-ui, sans-serif`;
      const [gap, margin] = isMarked ? [14, 0] : [6, 14];
      const start = room.take(map.latLngToContainerPoint(latlng), ruler.measureText(text).width, gap, margin);
      if (start === null) continue;
      const label = element("span", isMarked ? "name marked" : "name", text);
      label.style.translate = `${start}px -50%`;
      this.#clickable(place, latlng, label, -1e4).addTo(layer);
      if (++named === MOST_NAMES) break;
    }
  }

  #clickable(place, latlng, html, zIndexOffset) {
    return marker(latlng, html, { zIndexOffset }).on("click", () => this.onPlace(place));
  }
}
