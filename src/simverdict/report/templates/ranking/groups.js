// Shows the scores of the run that the reader picks, or has marked, at each site and period. group_table.py writes them.
const groupLines = await inflate(byId("scores").dataset.lines).json();

function showGroups(row) {
  const kinds = [...byId("scores").tHead.rows[0].cells].map((cell) => cell.className);
  byId("group-run").value = state.scoresOf = row;
  remember();
  byId("scores").tBodies[0].replaceChildren(...groupLines[row].map((line) => element("tr",
    { className: line.at(-1) === "no better" ? "poor" : "" },
    ...line.map((text, at) => element("td", { className: kinds[at] }, text)))));
}

showGroups(state.scoresOf ?? 0);
byId("group-run").onchange = () => showGroups(byId("group-run").value);
addEventListener("choose", () => state.chosen in groupLines && showGroups(state.chosen));
