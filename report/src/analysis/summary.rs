//! A run in one screen of text.

use super::findings::Finding;
use super::run::Run;
use super::{percent, ranked, section, sum};
use crate::Activity;

const HOTTEST: usize = 5;

pub fn text(run: &Run, findings: &[Finding]) -> String {
    let seconds = |micros: u64| micros as f64 / 1e6;
    let cpu = run.cpu_micros();
    let mut text = format!(
        "\nflatjvm: {:.2} s, {} compilations, {} deoptimizations, {} collections\n",
        seconds(run.end - run.start),
        run.compilations.len(),
        run.deopt_count(),
        run.collections.len()
    );
    text.extend(run.notices.iter().map(|notice| format!("Notice: {notice}\n")));

    let activities = ranked(run.samples.iter().map(|sample| (sample.activity, sample.cpu_micros.into())));
    let title = format!("Time by tier ({:.2} s of processor time, {} samples)", seconds(cpu), run.samples.len());
    text += &section(
        &title,
        activities.iter().map(|&(it, micros)| format!("{:5.1}%  {}", percent(micros, cpu), it.describe())),
    );

    let methods = ranked(run.own_times().map(|(place, sample)| (place.method, sample.cpu_micros.into())));
    let hot_method = |&(method, micros): &(usize, u64)| {
        let own = || run.own_times().filter(move |(place, _)| place.method == method);
        let line = ranked(own().map(|(place, sample)| (place, sample.cpu_micros.into())))[0].0;
        let compiled = sum(own().filter(|it| it.1.activity == Activity::Compiled).map(|it| it.1.cpu_micros.into()));
        format!("{:5.1}%  {}, {:.0}% compiled", percent(micros, cpu), run.spell(line), percent(compiled, micros))
    };
    text += &section("Hottest methods", methods.iter().take(HOTTEST).map(hot_method));

    let cause = |(reason, count)| {
        let places =
            ranked(run.deopts.iter().filter(|deopt| deopt.reason == reason).map(|deopt| (deopt.place, deopt.count)));
        let shown = places.iter().find(|it| !run.methods[it.0.method].is_library).unwrap_or(&places[0]).0;
        let others = if places.len() > 1 { format!(" and {} more", places.len() - 1) } else { String::new() };
        format!("{count:6}  {:16}  {}{others}", format!("{reason}"), run.spell(shown))
    };
    text += &section(
        "Deoptimizations by cause",
        ranked(run.deopts.iter().map(|deopt| (deopt.reason, deopt.count))).into_iter().map(cause),
    );

    let finding = |Finding { title, place, detail, remedy }: &Finding| {
        let place = place.map(|place| format!("\n    at {}", run.spell(place))).unwrap_or_default();
        format!("* {title}{place}\n    {detail}\n    Remedy: {remedy}")
    };
    text + &section("Findings", findings.iter().map(finding))
}
