// The deoptimization explorer: the places where bets were lost, and the story of one loss.

import { assemblyView, irView } from "#compilation";
import { compilationLink, countOf, fileAndLine, groups, link, moment, run, sourceOf } from "#data";
import { brief, card, count, duration, el, empty, facts, fill, hint, switcher } from "#dom";
import { sourceListing } from "#source";

const MOST_SITES = 400;

/** A check in the library counts as the program's if it was inlined there. @param {Deopt} deopt */
const isOwn = ({ place, inlined_into }) =>
    [place, ...inlined_into].some(({ method }) => !run.methods[method].is_library);

/** @param {number[]} site */
const isInLibrary = (site) => Number(run.methods[run.deopts[site[0]].place.method].is_library);

/** The indexes of the deoptimizations at each place. */
const sites = [
    ...groups(run.deopts.keys(), (index) => {
        const { place, bci, reason } = run.deopts[index];
        return `${place.method} ${bci} ${reason}`;
    }).values(),
].sort((a, b) => isInLibrary(a) - isInLibrary(b) || countOf(b) - countOf(a));

const filter = { text: "", reason: "", onlyOwn: run.deopts.some(isOwn) };

/** @param {number[]} site */
function passes(site) {
    const { place, reason } = run.deopts[site[0]];
    const { name, label } = run.methods[place.method];
    return (
        [reason, ""].includes(filter.reason) &&
        (!filter.onlyOwn || site.some((index) => isOwn(run.deopts[index]))) &&
        `${name} ${label} ${fileAndLine(place)}`.toLowerCase().includes(filter.text.toLowerCase())
    );
}

/** @param {number | null} asked */
export function deoptsView(asked) {
    if (run.deopts.length === 0) return card(null, empty("Nothing was deoptimized: compiled code won every bet."));
    const chosen = asked !== null && asked in run.deopts ? asked : (sites.find(passes) ?? sites[0])[0];
    const list = el("div", "sites scrolls");
    const show = () => {
        Object.assign(filter, { text: search.value, reason: reasons.value, onlyOwn: onlyOwn.checked });
        const shown = sites.filter(passes);
        const left = sites.length - Math.min(shown.length, MOST_SITES);
        fill(
            list,
            shown.slice(0, MOST_SITES).map((site) => siteRow(site, chosen)),
            left > 0 && empty(`${count(left, "other place")} not shown.`),
        );
    };
    const byReason = [...groups(run.deopts.keys(), (index) => run.deopts[index].reason)].sort(
        (a, b) => countOf(b[1]) - countOf(a[1]),
    );
    const options = byReason.map(([value, all]) =>
        el("option", { value, selected: value === filter.reason }, `${value} (${countOf(all)})`),
    );
    const reasons = el(
        "select",
        { onchange: show, ariaLabel: "Reason" },
        el("option", { value: "" }, "Every reason"),
        options,
    );
    const search = el("input", { type: "search", placeholder: "Method or file", value: filter.text, oninput: show });
    const onlyOwn = el("input", { type: "checkbox", checked: filter.onlyOwn, onchange: show });
    show();
    const filters = el("div", "filters", search, reasons, el("label", "", onlyOwn, " Leave out the JDK"));
    return el(
        "div",
        "explorer",
        card(null, filters, list),
        el("div", "", story(chosen), codeBeforeAndAfter(run.deopts[chosen])),
    );
}

/** @param {number[]} site @param {number} chosen */
function siteRow(site, chosen) {
    const { place, reason } = run.deopts[site[0]];
    return el(
        "a",
        { href: `#deopts/${site[0]}`, className: site.includes(chosen) ? "marked" : "" },
        el("b", "", run.methods[place.method].label),
        el("span", "", hint(fileAndLine(place)), el("span", "badge", reason, site.length > 1 && ` ×${countOf(site)}`)),
    );
}

/** @param {number} index */
function story(index) {
    const deopt = run.deopts[index];
    const { place, reason, inlined_into, evidence } = deopt;
    const lost = deopt.compilation === null ? null : run.compilations[deopt.compilation];
    const [expected, actual] = (reason === "assumption" && lost?.broken_assumption) || [
        evidence.expected,
        evidence.actual,
    ];
    const site = sites.find((site) => site.includes(index)) ?? [index];
    const number = site.indexOf(index);
    const pager =
        site.length > 1 &&
        hint(
            `${countOf(site.slice(0, number)) + 1} of ${countOf(site)} here `,
            el("a", { href: `#deopts/${site[(number + 1) % site.length]}` }, "next"),
        );
    const line = place.line ?? 0;
    const caller = (/** @type {Line} */ call) =>
        el("div", "", link(call.method, call.line), el("code", "", sourceOf(call)?.trim()));
    return card(
        [el("span", "badge", reason), link(place.method, place.line), pager],
        sourceListing(place, [line - 3, line + 3]),
        facts([
            ["Expected", expected && el("b", "good", brief(expected))],
            ["Found", actual && el("b", "danger", brief(actual))],
            ["Guard", evidence.guard && [el("code", "", evidence.guard), ` at bytecode ${deopt.bci}`]],
            ["Profile", brief(evidence.profile)],
            ["Inlined into", inlined_into.map(caller)],
            [
                "Variables",
                evidence.variables.map(([name, value]) => [el("code", "", `${name} = ${brief(value)}`), " "]),
            ],
        ]),
        steps(deopt),
    );
}

/** @param {Deopt} deopt */
function steps({ at, compilation, evidence: { frames, objects, deopt_micros } }) {
    if (compilation === null) return null;
    const { end, successor, invalidated } = run.compilations[compilation];
    const rebuilt = [
        count(frames, "frame"),
        ...[...groups(objects, String)].map(([name, all]) => `${all.length} ${brief(name)}`),
    ];
    /** @param {string} kind @param {string} title @param {Child} text */
    const step = (kind, title, text) =>
        el("li", { style: `border-color: var(--${kind})` }, el("b", "", title), el("div", "", text));
    const recovery = (/** @type {number} */ index) => {
        const next = run.compilations[index];
        const cost = ` took ${duration(next.end - next.start)}, and was ready ${duration(Math.max(0, next.end - (invalidated?.[0] ?? at)))} after the loss`;
        return step("compiled", `Recompiled at ${moment(next.end)}`, [compilationLink(index), cost]);
    };
    return el(
        "ol",
        "steps",
        step("compiled", `Compiled at ${moment(end)}`, compilationLink(compilation)),
        step(
            "deoptimizing",
            `Deoptimized at ${moment(at)}`,
            frames > 0 ? `Rebuilt ${rebuilt.join(" and ")} in ${duration(deopt_micros)}` : "The call was interpreted",
        ),
        successor !== null
            ? recovery(successor)
            : step(
                  "interpreted",
                  "Not compiled again",
                  invalidated ? "It did not get hot again" : "The code stayed in use",
              ),
    );
}

/** @param {Deopt} deopt */
function codeBeforeAndAfter({ compilation, place }) {
    if (compilation === null) return null;
    const { successor } = run.compilations[compilation];
    const pair = (/** @type {(index: number) => Child} */ view) =>
        el(
            "div",
            "columns",
            el("div", "before", el("h3", "", "Before: ", compilationLink(compilation)), view(compilation)),
            successor !== null &&
                el("div", "after", el("h3", "", "After: ", compilationLink(successor)), view(successor)),
        );
    return card(
        null,
        switcher([
            ["Assembly", () => pair((index) => assemblyView(index, place))],
            ["IR", () => pair(irView)],
        ]),
    );
}
