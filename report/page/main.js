// The frame of the page. The part of its address after `#` chooses the view, so the browser's history works.

import { countOf, run } from "#data";
import { deoptsView } from "#deopts";
import { count, duration, el, fill, revealMarks, size } from "#dom";
import { layoutsView } from "#layouts";
import { methodView } from "#method";
import { methodsView } from "#methods";
import { overview } from "#overview";

const TABS = [
    ["overview", "Overview"],
    ["deopts", "Deoptimizations"],
    ["methods", "Methods"],
    ["layouts", "Value layouts"],
];

const tabs = TABS.map(([view, name]) => el("a", { href: `#${view}` }, name));
const main = el("main", "");

function show() {
    const [view, ...words] = location.hash.slice(1).split("/");
    const [first = null, line = null, compilation = null] = words.map((word) => (word ? Number(word) : null));
    const isMethod = view === "method" && first !== null && first in run.methods;
    const tab = Math.max(
        0,
        TABS.findIndex(([name]) => name === (isMethod ? "methods" : view)),
    );
    tabs.forEach((element, index) => element.classList.toggle("chosen", index === tab));
    const views = [overview, () => deoptsView(first), methodsView, layoutsView];
    fill(main, isMethod ? methodView({ method: first, line }, compilation) : views[tab]());
    revealMarks(main);
    scrollTo(0, 0);
}

const [program, ...words] = (run.launch.command || "report").split(" ");
const totals = [
    duration(run.end - run.start),
    count(run.compilations.length, "compilation"),
    count(countOf(run.deopts.keys()), "deoptimization"),
    count(run.collections.length, "collection"),
    run.allocated_bytes !== null && `${size(run.allocated_bytes)} allocated`,
];
document.title = `${program} · flatjvm`;
document.body.append(
    el(
        "header",
        "",
        el(
            "h1",
            { title: [...run.launch.options, program, ...words].join(" ") },
            el("span", "brand", "flatjvm "),
            program,
            el("small", "", ` ${words.join(" ")}`),
        ),
        el("p", "", totals.filter(Boolean).join("  ·  ")),
        el("nav", "", tabs),
    ),
    ...run.notices.map((notice) => el("p", "notice", notice)),
    main,
);
addEventListener("hashchange", show);
show();
