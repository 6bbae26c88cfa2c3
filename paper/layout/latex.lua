-- Writes each labelled table to tables/NAME.tex, for LaTeX's booktabs.
local function latex(blocks)
  local plain = pandoc.Pandoc(blocks):walk({
    Span = function(span) return span.content end,
    Link = function(link) return link.content end,
  })
  return (pandoc.write(plain, "latex", { wrap_text = "none" }):gsub("\n+$", ""):gsub("−", "$-$"))
end

local function line(row)
  return table.concat(row.cells:map(function(cell) return latex(cell.contents) end), " & ") .. " \\\\"
end

function Table(block)
  local name = block.identifier:match("^tbl:(.+)")
  if not name then return nil end
  local layout = pandoc.List(block.colspecs):map(function(column) return column[1] == "AlignRight" and "r" or "l" end)
  local file = assert(io.open("tables/" .. name .. ".tex", "w"))
  file:write(table.concat({
    "\\begin{table}",
    "\\centering",
    "\\caption{" .. latex(block.caption.long):gsub("^\\textbf{.-} ", ""):gsub(" Source: .-$", "") .. "}",
    "\\label{tab:" .. name .. "}",
    "\\begin{tabular}{" .. table.concat(layout) .. "}",
    "\\toprule",
    line(block.head.rows[1]),
    "\\midrule",
    table.concat(pandoc.List(block.bodies[1].body):map(line), "\n"),
    "\\bottomrule",
    "\\end{tabular}",
    "\\end{table}\n",
  }, "\n"))
  file:close()
end
