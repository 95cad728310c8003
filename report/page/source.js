// Rows of code. Those that come from one line of source are marked together, whichever listing they are in.

import { extras, sourceOf } from "#data";
import { el, empty, percent, revealMarks } from "#dom";

const keyOf = (/** @type {Line} */ { method, line }) => `${method}:${line}`;

/** @param {Line | null} place @param {Line | null} marked @param {Child[]} cells */
export function codeRow(place, marked, ...cells) {
    const row = el("div", place && marked && keyOf(place) === keyOf(marked) ? "row marked" : "row", cells);
    if (place?.line) {
        row.dataset.line = keyOf(place);
        row.onclick = () => {
            for (const other of document.querySelectorAll(".row")) {
                other.classList.toggle("marked", other.getAttribute("data-line") === keyOf(place));
            }
            for (const list of document.querySelectorAll(".scrolls")) {
                if (!list.contains(row) && list.parentNode) revealMarks(list.parentNode);
            }
        };
    }
    return row;
}

/** @param {Child[]} rows */
export const listing = (...rows) => el("div", "", el("div", "listing scrolls", rows));

/** A cell that is as red as its share of the time. @param {number | undefined} micros @param {number} whole */
export function heat(micros, whole) {
    if (!whole) return null;
    const style = `background: rgb(240 120 70 / ${micros ? 0.1 + (0.7 * micros) / whole : 0})`;
    return el("span", { className: "heat", style }, micros ? percent(micros, whole) : "");
}

/**
 * @param {Line} marked
 * @param {[number, number]} range
 * @param {(line: number) => [Child, Child]} decorate What goes before and after a line.
 */
export function sourceListing(marked, [first, last], decorate = () => [null, null]) {
    const { method } = marked;
    const known = Object.keys(extras.files[extras.file_of[method]] ?? {}).map(Number);
    const lines = known.filter((line) => line >= first && line <= last);
    if (lines.length === 0) return empty("No source was found. Name its folder or jar with --source-path.");
    const textOf = (/** @type {number} */ line) => sourceOf({ method, line }) ?? "";
    const indent = Math.min(...lines.map((line) => textOf(line).search(/\S/)).filter((column) => column >= 0));
    const row = (/** @type {number} */ line) => {
        const [before, after] = decorate(line);
        return codeRow({ method, line }, marked, before, el("span", "gutter", line), textOf(line).slice(indent), after);
    };
    return listing(lines.map(row));
}
