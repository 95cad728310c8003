// What the passes did in one compilation, and why each check that is still in a loop stayed.

import { link, run } from "#data";
import { brief, el, empty, table } from "#dom";

/** @type {Record<string, string>} */
const OBSTACLES = {
    exit: "it is a way out of the loop",
    merged: "it does the work of several checks",
    irregular: "what it tests neither stays the same nor changes by a constant",
    overwritten: "it tests memory that the loop may write",
    bet_failed: "moving or merging checks has failed here",
    conditional: "not every pass makes it",
    few_passes: "the loop is too short for merging to pay",
    nothing_to_merge: "no counted exit test or other check covers it",
    not_hoisted: "it follows a test that could not move, or licm is off",
};

/** The other actions' names say enough. @type {Record<string, string>} */
const ACTIONS = {
    scalar_operation: "not vectorized: an operation has no vector form",
    scalar_access: "not vectorized: it does not go through memory in even steps",
    scalar_dependence: "not vectorized: a pass needs the result of the one before",
    scalar_cost: "not vectorized: that would be no faster",
};

/** @param {Contents} contents @param {{ method: string, line: number | null }} place */
function where({ frames }, { method, line }) {
    const index = frames.find((index) => run.methods[index].name === method);
    return index === undefined ? brief(method) : link(index, line);
}

/** @param {Contents} contents */
export function loopsView(contents) {
    if (contents.loops.length === 0) return empty("It has no loop.");
    const check = (/** @type {Loop["kept"][number]} */ kept) =>
        el(
            "div",
            "",
            el("b", "", kept.check ?? "exit test"),
            " in ",
            where(contents, kept),
            `: ${OBSTACLES[kept.why] ?? kept.why}`,
        );
    const rows = contents.loops.map(({ line, checks_before, checks, kept }) => [
        line,
        checks_before,
        checks,
        kept.map(check),
    ]);
    return table([" Line", " Checks as built", " Checks as emitted", "Why each stayed"], rows);
}

/** @param {Contents} contents */
export function optimizationsView(contents) {
    if (contents.optimizations.length === 0) return empty("No pass reported a change.");
    const rows = contents.optimizations.map((it) => [
        it.pass,
        ACTIONS[it.action] ?? it.action.replace("_", " "),
        it.count,
        where(contents, it),
    ]);
    return table(["Pass", "What it did", " Count", "Where"], rows);
}
