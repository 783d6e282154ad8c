// What the charts share. Plotly is given numbers and the page's own words, never a user's names.

const CHART_INK = "#5d6879";
const CHART_GRID = "#e9ecf2";
const LIMIT_LINE = {color: "#1b2433", width: 1.5, dash: "dash"};

function axis(options) {
  return {gridcolor: CHART_GRID, linecolor: "#c6cdd9", zeroline: false, ...options};
}

const axisTitle = (text) => ({text, standoff: 10});
const annotation = (text, options) => ({text, showarrow: false, ...options});

// `describe(point)` gives the tooltip for a point, or nothing.
function drawChart(chart, traces, layout, describe) {
  const font = {family: getComputedStyle(document.body).fontFamily, size: 12, color: CHART_INK};
  chart.style.height = `${layout.height}px`;
  Plotly.newPlot(
    chart,
    traces.map((trace) => ({hoverinfo: "none", ...trace})),
    {font, showlegend: false, ...layout, height: undefined},
    {displayModeBar: false, responsive: true, showTips: false, doubleClick: "reset"});
  chart.on("plotly_hover", ({event, points}) => {
    const content = describe(points[0]);
    if (content) showTooltip(event, content);
    else hideTooltip();
  });
  chart.on("plotly_unhover", hideTooltip);
}
