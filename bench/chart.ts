// The README's bar chart. Groups stand two abreast, and the last bar of each group stands out.

interface Group {
  title: string;
  bars: { label: string; value: number }[];
}

const GROUP_WIDTH = 340;
const BAR_WIDTH = 200;
const ROW = 24;

export function barChart(title: string, groups: Group[]): string {
  const groupHeight = (groups[0].bars.length + 1.5) * ROW;
  const shapes = groups.flatMap(({ title, bars }, position) => {
    const x = 85 + (position % 2) * GROUP_WIDTH;
    const top = 54 + Math.floor(position / 2) * groupHeight;
    const rows = bars.map(({ label, value }, row) => {
      const y = top + 10 + row * ROW;
      const width = Math.round(value * BAR_WIDTH);
      return (
        `<text x="${x - 8}" y="${y + 13}" text-anchor="end">${label}</text>` +
        `<rect x="${x}" y="${y}" width="${width}" height="17" fill="${row === bars.length - 1 ? "#1f7a4d" : "#a9b1ba"}"/>` +
        `<text x="${x + width + 6}" y="${y + 13}">${value.toFixed(2)}</text>`
      );
    });
    return [`<text x="${x}" y="${top}" font-weight="bold">${title}</text>`, ...rows];
  });
  const size = `width="${2 * GROUP_WIDTH + 20}" height="${40 + Math.ceil(groups.length / 2) * groupHeight}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<rect ${size} fill="#fff"/>`,
    `<text x="16" y="26" font-size="15" font-weight="bold">${title}</text>`,
    ...shapes,
    "</svg>\n",
  ].join("\n");
}
