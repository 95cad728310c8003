// Diagrams of value classes, and of the classes that hold them.

import { run } from "#data";
import { card, count, el, empty, hint, table } from "#dom";

const HEADER_BYTES = 8;

/** @typedef {{ offset: number, size: number, name: string, kind: string }} Cell */

export function layoutsView() {
    const isLibrary = (/** @type {Layout} */ layout) => Number(layout.class.startsWith("java."));
    const layouts = Object.values(run.layouts).sort(
        (a, b) => isLibrary(a) - isLibrary(b) || Number(b.is_value) - Number(a.is_value),
    );
    return layouts.length > 0 ? layouts.map(layoutCard) : card(null, empty("The program loaded no value class."));
}

/** A flat field is drawn as its own fields. @param {Layout} layout @param {number} shift @returns {Cell[]} */
function cells(layout, shift, prefix = "") {
    return layout.fields.flatMap(({ name, type, offset, size, flat, null_marker, reason }) => {
        const inner = flat && run.layouts[type];
        const kind = prefix ? "flat" : reason ? "reference" : "plain";
        const payload = inner
            ? cells(inner, shift + offset - HEADER_BYTES, `${prefix}${name}.`)
            : [{ offset: shift + offset, size, name: prefix + name, kind }];
        return null_marker === null ? payload : [...payload, marker(shift + null_marker)];
    });
}

/** @param {number} offset @returns {Cell} */
const marker = (offset) => ({ offset, size: 1, name: "∅", kind: "marker" });

/** @param {string} title @param {number} bytes @param {Cell[]} cells */
function diagram(title, bytes, cells) {
    const box = (/** @type {Cell} */ { offset, size, name, kind }) => {
        const title = `${kind === "marker" ? "null marker" : name}: ${count(size, "byte")} at ${offset}`;
        return el(
            "div",
            { className: kind, title, style: `grid-column: ${offset + 1} / span ${size}` },
            name,
            el("small", "", offset),
        );
    };
    const grid = el(
        "div",
        { className: "bytes", style: `grid-template-columns: repeat(${bytes}, 22px)` },
        cells.map(box),
    );
    return el("div", "diagram", el("span", "", title, el("b", "", count(bytes, "byte"))), el("div", "", grid));
}

/** @param {Layout} layout */
function layoutCard(layout) {
    const { is_value, size, array_stride, fields } = layout;
    const payload = cells(layout, -HEADER_BYTES);
    const end = Math.max(0, ...payload.map((cell) => cell.offset + cell.size));
    const held = fields.filter((field) => field.reason);
    const form = (/** @type {FieldLayout} */ { flat }) =>
        el("span", flat ? "good" : "danger", flat ? "flat" : "a reference");
    return card(
        [
            layout.class,
            hint(is_value ? "value class" : "holds values", ". ∅ is a null marker, and hatching is padding"),
        ],
        diagram(is_value ? "In a box" : "Instance", size, [
            { offset: 0, size: HEADER_BYTES, name: "header", kind: "header" },
            ...cells(layout, 0),
        ]),
        array_stride !== null && diagram("Array element", array_stride, [...payload, marker(end)]),
        is_value &&
            array_stride === null &&
            empty("Its arrays hold references: it is too wide, or -XX:-FlattenValues is set."),
        held.length > 0 &&
            table(
                ["Field", "Type", "Stored as", "How, or why"],
                held.map((field) => [field.name, field.type, form(field), field.reason]),
            ),
    );
}
