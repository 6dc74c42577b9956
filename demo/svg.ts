// Draws a screen that tmux has captured, colours included, as an SVG.

const CELL = { width: 8.4, height: 18, baseline: 13.5 };
const MARGIN = 12;
const FONT = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace";
const SCHEMES = { dark: { page: "#16181b", text: "#dfe2e4" }, light: { page: "#ffffff", text: "#24292e" } };

interface Style {
  color?: string;
  background?: string;
  isBold?: boolean;
  isItalic?: boolean;
  isInverse?: boolean;
}

const CHANGES: Record<number, Style> = {
  1: { isBold: true },
  3: { isItalic: true },
  7: { isInverse: true },
  22: { isBold: false },
  23: { isItalic: false },
  27: { isInverse: false },
  39: { color: undefined },
  49: { background: undefined },
};

/** Pi's themes use only 24-bit colours. */
function restyled(style: Style, codes: number[]): Style {
  const [code, ...rest] = codes;
  if (code === undefined) return style;
  if (code !== 38 && code !== 48) return restyled(code === 0 ? {} : { ...style, ...CHANGES[code] }, rest);
  const color = `rgb(${rest.slice(1, 4).join(",")})`;
  return restyled({ ...style, [code === 38 ? "color" : "background"]: color }, rest.slice(4));
}

function escaped(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

export function screenAsSvg(screen: string, columns: number, scheme: keyof typeof SCHEMES): string {
  const { page, text: ink } = SCHEMES[scheme];
  const lines = screen.replace(/\n$/, "").split("\n");
  const shapes: string[] = [];
  let style: Style = {};
  for (const [row, line] of lines.entries()) {
    let column = 0;
    // Each word gets its own place, so that the columns line up in any font.
    for (const [piece, codes] of line.matchAll(/\p{Cc}\[([\d;]*)m|\p{Cc}\].*?\p{Cc}\\| +|█+|░+|[^ █░\p{Cc}]+/gu)) {
      if (codes !== undefined) style = restyled(style, codes.split(";").map(Number));
      if (/^\p{Cc}/u.test(piece)) continue;
      const x = (MARGIN + column * CELL.width).toFixed(1);
      const y = MARGIN + row * CELL.height;
      const width = (piece.length * CELL.width).toFixed(1);
      const color = style.isInverse ? page : (style.color ?? ink);
      const background = style.isInverse ? ink : style.background;
      const box = `x="${x}" y="${y}" width="${width}" height="${CELL.height}"`;
      if (background) shapes.push(`<rect ${box} fill="${background}"/>`);
      if (/^[█░]/.test(piece))
        shapes.push(`<rect ${box} fill="${color}" opacity="${piece.startsWith("█") ? 1 : 0.25}"/>`);
      else if (piece.trim()) {
        const face = (style.isBold ? ' font-weight="bold"' : "") + (style.isItalic ? ' font-style="italic"' : "");
        shapes.push(
          `<text x="${x}" y="${y + CELL.baseline}" textLength="${width}" fill="${color}"${face}>${escaped(piece)}</text>`,
        );
      }
      column += piece.length;
    }
  }
  const width = Math.ceil(2 * MARGIN + columns * CELL.width);
  const height = 2 * MARGIN + lines.length * CELL.height;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="${FONT}" font-size="14" shape-rendering="crispEdges">`,
    `<rect width="${width}" height="${height}" fill="${page}"/>`,
    ...shapes,
    "</svg>\n",
  ].join("\n");
}
