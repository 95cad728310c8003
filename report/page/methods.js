// Tables of methods.

import { activityBar, add, cpuOf, link, ownSamples, run } from "#data";
import { card, count, duration, el, empty, fill, percent, table } from "#dom";

const MOST_ROWS = 200;

/** @type {Map<number, number>} */
const deoptCounts = new Map();
for (const deopt of run.deopts) add(deoptCounts, deopt.place.method, deopt.count);

/** @param {number[]} methods @param {Map<number, Sample[]>} own @param {number} whole */
export function methodTable(methods, own, whole) {
    const longest = Math.max(1, ...methods.map((method) => cpuOf(own.get(method) ?? [])));
    const row = (/** @type {number} */ method) => {
        const samples = own.get(method) ?? [];
        const micros = cpuOf(samples);
        const time = micros > 0 ? [duration(micros), percent(micros, whole)] : ["", ""];
        return [
            link(method),
            ...time,
            activityBar(samples, longest),
            run.methods[method].compilations.length || "",
            deoptCounts.get(method),
        ];
    };
    return table(["Method", " Own time", " Share", "By tier", " Compilations", " Deoptimizations"], methods.map(row));
}

export function methodsView() {
    const own = ownSamples(run.samples);
    const times = run.methods.map((_, method) => cpuOf(own.get(method) ?? []));
    const compilations = (/** @type {number} */ method) => run.methods[method].compilations.length;
    const all = [...run.methods.keys()].filter(
        (method) => times[method] || compilations(method) || deoptCounts.has(method),
    );
    all.sort((a, b) => times[b] - times[a] || compilations(b) - compilations(a));
    const body = el("div", "");
    const show = () => {
        const wanted = search.value.toLowerCase();
        const matches = all.filter((method) => {
            const { name, label, is_library } = run.methods[method];
            return !(onlyOwn.checked && is_library) && `${name} ${label}`.toLowerCase().includes(wanted);
        });
        const rest = matches.length - MOST_ROWS;
        fill(
            body,
            methodTable(matches.slice(0, MOST_ROWS), own, cpuOf(run.samples)),
            rest > 0 && empty(`And ${count(rest, "method")} more.`),
        );
    };
    const search = el("input", { type: "search", placeholder: "Find a method", oninput: show });
    const onlyOwn = el("input", { type: "checkbox", onchange: show });
    show();
    return card(null, el("div", "filters", search, el("label", "", onlyOwn, " Leave out the JDK")), body);
}
