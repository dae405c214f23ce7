-- For nvim-dap. Start with :DapContinue, and go back with step_back() and reverse_continue().
local dap = require("dap")
dap.adapters.tracewalk = { type = "executable", command = "tracewalk", args = { "dap" } }
for _, language in ipairs({ "c", "cpp", "rust" }) do
  dap.configurations[language] = dap.configurations[language] or {}
  table.insert(dap.configurations[language], {
    type = "tracewalk",
    request = "launch",
    name = "Walk a trace",
    trace = function() return vim.fn.input("Trace: ", "run.tw", "file") end,
  })
end
