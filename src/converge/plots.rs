//! The plots of the HTML page, as SVG.

use plotters::coord::Shift;
use plotters::prelude::*;

const WIDTH: u32 = 560;
const FONT: (&str, u32) = ("sans-serif", 15);
const COLORS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(0, 158, 115)];
const GRID: RGBColor = RGBColor(228, 231, 235);

type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

fn svg(height: u32, draw: impl FnOnce(&DrawingArea<SVGBackend<'_>, Shift>) -> Drawn) -> String {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, (WIDTH, height)).into_drawing_area();
    draw(&area).and_then(|()| area.present()).expect("drawing into a string does not fail");
    drop(area);
    text
}

/// The running total of each named series, over steps or rounds.
pub fn running_totals(along: &str, series: &[(&str, Vec<u64>)]) -> String {
    let length = series.iter().map(|line| line.1.len()).max().unwrap_or(0).max(1);
    let top = series.iter().map(|line| line.1.iter().sum::<u64>()).max().unwrap_or(0);
    svg(300, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(14)
            .x_label_area_size(38)
            .y_label_area_size(58)
            .build_cartesian_2d(0..length, 0..top + top / 20 + 1)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(8)
            .y_labels(6)
            .max_light_lines(1)
            .light_line_style(TRANSPARENT)
            .bold_line_style(GRID)
            .label_style(FONT)
            .x_desc(along)
            .draw()?;
        // No more points than pixels.
        let stride = length.div_ceil(WIDTH as usize);
        for ((name, values), color) in series.iter().zip(COLORS) {
            let totals = values.iter().scan(0, |sum, value| {
                *sum += value;
                Some(*sum)
            });
            let points = [0]
                .into_iter()
                .chain(totals)
                .enumerate()
                .filter(|point| point.0 % stride == 0 || point.0 == length);
            let style = color.stroke_width(2);
            let line = chart.draw_series(LineSeries::new(points, style))?;
            line.label(*name).legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        }
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::UpperLeft)
            .label_font(FONT)
            .background_style(WHITE.mix(0.8))
            .draw()
    })
}

/// One horizontal bar for each name, from the top down.
pub fn bars(unit: &str, values: &[(String, f64)]) -> String {
    let top = values.iter().map(|value| value.1).fold(0.001, f64::max);
    let name = |row: &SegmentValue<usize>| match *row {
        SegmentValue::CenterOf(row) => {
            values.iter().rev().nth(row).map_or(String::new(), |value| value.0.clone())
        }
        _ => String::new(),
    };
    svg(70 + 24 * values.len().max(2) as u32, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(14)
            .x_label_area_size(38)
            .y_label_area_size(140)
            .build_cartesian_2d(0.0..top * 1.05, (0..values.len().max(2) - 1).into_segmented())?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh()
            .x_labels(6)
            .y_labels(values.len() + 1)
            .max_light_lines(1)
            .light_line_style(TRANSPARENT)
            .bold_line_style(GRID);
        let number = |&number: &f64| ((number * 1e4).round() / 1e4).to_string();
        mesh.label_style(FONT).x_desc(unit).x_label_formatter(&number).y_label_formatter(&name).draw()?;
        chart.draw_series(values.iter().rev().enumerate().map(|(row, value)| {
            let corners = [(0.0, SegmentValue::Exact(row)), (value.1, SegmentValue::Exact(row + 1))];
            let mut bar = Rectangle::new(corners, COLORS[0].filled());
            bar.set_margin(4, 4, 0, 0);
            bar
        }))?;
        Ok(())
    })
}
