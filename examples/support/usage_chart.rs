//! A picture of the bytes that allocators hold over a trace.

pub const MIB: f64 = (1 << 20) as f64;

pub fn largest(bytes: &[usize]) -> f64 {
    bytes.iter().copied().max().unwrap_or(0) as f64
}

/// A panel for each allocator, with what it held drawn behind what was used, which is `series[0]`.
pub fn chart(series: &[(&str, Vec<usize>)]) -> String {
    const LEFT: f64 = 80.0;
    const WIDTH: f64 = 780.0;
    const HEIGHT: f64 = 130.0;
    const PITCH: f64 = 175.0;
    const USED: &str = "#2a6fbb";
    const HELD: &str = "#f2b661";
    let used = &series[0].1;
    let most = series
        .iter()
        .map(|(_, bytes)| largest(bytes))
        .fold(1.0, f64::max);
    let units = [("GiB", 1024.0 * MIB), ("MiB", MIB), ("KiB", 1024.0)];
    let (unit, scale) = units
        .into_iter()
        .find(|&(_, scale)| most >= scale)
        .unwrap_or(("B", 1.0));
    let step = (most / scale / 4.0).log2().ceil().exp2();
    let steps = (most / scale / step).ceil();
    let y_of = |value: f64| HEIGHT * (1.0 - value / (steps * step));

    // Each column shows the most of its events, so that no peak is lost.
    let area = |bytes: &[usize], colour: &str| {
        let per_column = bytes.len().div_ceil(WIDTH as usize);
        let mut path = format!("M0 {HEIGHT}");
        for (column, events) in bytes.chunks(per_column).enumerate() {
            let x = WIDTH * (column * per_column + events.len()) as f64 / bytes.len() as f64;
            path += &format!("V{:.1}H{x:.1}", y_of(largest(events) / scale));
        }
        format!("<path d='{path}V{HEIGHT}Z' fill='{colour}'/>\n")
    };
    let text = |x: f64, y: f64, anchor: &str, text: &str| {
        format!("<text x='{x}' y='{y:.1}' text-anchor='{anchor}'>{text}</text>\n")
    };

    let (width, height) = (
        LEFT + WIDTH + 40.0,
        70.0 + PITCH * (series.len() - 1) as f64,
    );
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         viewBox='0 0 {width} {height}' font-family='sans-serif' font-size='12'>\n\
         <title>Used and held bytes over the trace</title>\n\
         <rect width='{width}' height='{height}' fill='white'/>\n"
    );
    for (x, colour, name) in [
        (LEFT + WIDTH - 120.0, USED, "used"),
        (LEFT + WIDTH - 50.0, HELD, "held"),
    ] {
        svg += &format!("<rect x='{x}' y='14' width='12' height='12' fill='{colour}'/>\n");
        svg += &text(x + 17.0, 24.0, "start", name);
    }
    for (panel, (name, held)) in series[1..].iter().enumerate() {
        svg += &format!(
            "<g transform='translate({LEFT} {})'>\n",
            55.0 + PITCH * panel as f64
        );
        let ratio = largest(held) / largest(used);
        svg += &text(0.0, -8.0, "start", &format!("{name}: held/peak {ratio:.3}"));
        for value in (0..=steps as usize).map(|tick| tick as f64 * step) {
            svg += &format!("<path d='M0 {:.1}H{WIDTH}' stroke='#ddd'/>\n", y_of(value));
            svg += &text(-8.0, y_of(value) + 4.0, "end", &format!("{value} {unit}"));
        }
        svg += &(area(held, HELD) + &area(used, USED));
        svg += &text(
            WIDTH,
            HEIGHT + 15.0,
            "end",
            &format!("{} events", used.len()),
        );
        svg += "</g>\n";
    }
    svg + "</svg>\n"
}
