if vim.g.loaded_reviewagent then
  return
end
vim.g.loaded_reviewagent = true

vim.api.nvim_create_user_command('ReviewAgent', function(call)
  require('reviewagent.commands').run(call)
end, {
  nargs = '*',
  range = true,
  desc = 'Propose, review and decide on patches',
  complete = function(lead, line)
    return require('reviewagent.commands').complete(lead, line)
  end,
})
