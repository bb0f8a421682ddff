-- The subcommands of :ReviewAgent.
local reviewagent = require('reviewagent')

local M = {}

local function complain(text)
  vim.notify('reviewagent: ' .. text, vim.log.levels.ERROR)
end

local function request(method, params, on_result)
  local client = reviewagent.client()
  if not client then
    return
  end
  if not vim.wait(30000, function() return client.initialized or client:is_stopped() end) or client:is_stopped() then
    return complain('the server did not start. See :checkhealth vim.lsp')
  end
  client:request(method, params, function(err, result)
    if err then
      complain(err.message)
    elseif on_result then
      on_result(result)
    end
  end)
end

local function execute(command, ...)
  request('workspace/executeCommand', { command = 'reviewagent.' .. command, arguments = { ... } })
end

--- The file that a command is about, or else the working folder.
local function here()
  local name = vim.api.nvim_buf_get_name(0)
  return vim.uri_from_fname(vim.bo.buftype == '' and name:sub(1, 1) == '/' and name or vim.fn.getcwd())
end

local function ask(prompt, given, on_text)
  if given ~= '' then
    return on_text(given)
  end
  vim.ui.input({ prompt = prompt }, function(text)
    if text and text:match('%S') then
      on_text(text)
    end
  end)
end

local function choose(items, prompt, describe, on_item)
  if #items == 0 then
    return vim.notify('reviewagent: there is nothing to choose from.')
  end
  vim.ui.select(items, { prompt = prompt, format_item = describe }, function(item)
    if item then
      on_item(item)
    end
  end)
end

local function pick_candidate(states, on_id)
  request('reviewagent/candidates', vim.empty_dict(), function(result)
    local fitting = vim.tbl_filter(function(candidate)
      return not states or vim.list_contains(states, candidate.state)
    end, result.candidates)
    choose(fitting, 'Candidate', function(candidate)
      local verdict = type(candidate.verdict) == 'string' and candidate.verdict or 'unverified'
      return ('%s  %-10s %-10s %s'):format(candidate.id, verdict, candidate.state, candidate.title)
    end, function(candidate)
      on_id(candidate.id)
    end)
  end)
end

--- The id that was typed, else that of this diff document, else one from a list.
local function with_candidate(typed, states, on_id)
  local id = typed ~= '' and typed or reviewagent.candidate_of(0)
  if id then
    on_id(id)
  else
    pick_candidate(states, on_id)
  end
end

local OPEN = { 'pending', 'approved' }
local subcommands = {}

for name, states in pairs({ show = false, verify = OPEN, reject = OPEN, undo = { 'applied' } }) do
  subcommands[name] = function(text)
    with_candidate(text, states, function(id)
      execute(name, id)
    end)
  end
end

function subcommands.list()
  pick_candidate(nil, function(id)
    execute('show', id)
  end)
end

function subcommands.approve(text)
  if text ~= '' or not reviewagent.candidate_of(0) then
    return with_candidate(text, OPEN, function(id)
      execute('approve', id)
    end)
  end
  -- On a diff document, go by its own action, which is tied to what it shows.
  local top = { line = 0, character = 0 }
  local params = { textDocument = { uri = here() }, range = { start = top, ['end'] = top }, context = { diagnostics = {} } }
  request('textDocument/codeAction', params, function(actions)
    for _, action in ipairs(actions or {}) do
      if action.command.command == 'reviewagent.approve' then
        return execute('approve', unpack(action.command.arguments))
      end
    end
    complain('this document shows nothing that can be approved. Its code actions say what can be done.')
  end)
end

function subcommands.waive(text)
  with_candidate('', OPEN, function(id)
    request('reviewagent/candidates', vim.empty_dict(), function(result)
      local candidate = vim.iter(result.candidates):find(function(each)
        return each.id == id
      end)
      local findings = vim.tbl_filter(function(finding)
        return finding.blocking and finding.waivable and not finding.waived
      end, candidate and candidate.findings or {})
      choose(findings, 'Finding to waive', function(finding)
        return vim.fn.strtrans(('%s  %s: %s'):format(finding.id, finding.rule, finding.message))
      end, function(finding)
        ask('Reason: ', text, function(reason)
          execute('waive', id, finding.id, reason)
        end)
      end)
    end)
  end)
end

function subcommands.fix(text, call)
  local target = { uri = here() }
  if call.range > 0 then
    target.range = { start = { line = call.line1 - 1, character = 0 }, ['end'] = { line = call.line2, character = 0 } }
  end
  ask('Task: ', text, function(task)
    execute('fix', vim.tbl_extend('force', target, { task = task }))
  end)
end

function subcommands.test(text)
  local uri = here()
  ask('Failing test: ', text, function(test)
    execute('fix', { test = test, uri = uri })
  end)
end

function subcommands.rules()
  execute('fix', { rules = true, uri = here() })
end

function subcommands.revise(text)
  with_candidate('', OPEN, function(id)
    ask('What should change: ', text, function(task)
      execute('fix', { revise = id, task = task })
    end)
  end)
end

function subcommands.review(text)
  local target = { uri = here() }
  local branch, base = text:match('^%-%-branch%s+(%S+)%s*(%S*)$')
  if text == '' or text == '--working-tree' then
    target.workingTree = true
  elseif text == '--staged' then
    target.staged = true
  elseif branch then
    target.branch, target.base = branch, base ~= '' and base or nil
  else
    target.patch = vim.fn.fnamemodify(text == '%' and vim.api.nvim_buf_get_name(0) or text, ':p')
  end
  execute('review', target)
end

function subcommands.cancel()
  execute('cancel')
end

function M.run(call)
  local name, text = vim.trim(call.args):match('^(%S*)%s*(.*)$')
  local subcommand = subcommands[name == '' and 'list' or name]
  if not subcommand then
    return complain(('there is no `%s`. Use one of: %s'):format(name, table.concat(M.complete('', ''), ', ')))
  end
  subcommand(text, call)
end

function M.complete(lead, line)
  local name = line:match('ReviewAgent%s+(%S+)%s')
  if name == 'review' and lead:sub(1, 1) ~= '-' then
    return vim.fn.getcompletion(lead, 'file')
  end
  local words = name == 'review' and { '--branch', '--staged', '--working-tree' } or name and {} or vim.tbl_keys(subcommands)
  table.sort(words)
  return vim.tbl_filter(function(word)
    return vim.startswith(word, lead)
  end, words)
end

return M
