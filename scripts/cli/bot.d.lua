---@meta

---What a script for `tidelock bots` returns. It is called as each bot connects, with the bot's number from 1, and gives
---the function that plays it: once a tick, with the events since the last.
---@alias tidelock.BotScript fun(client: tidelock.Client, number: integer): fun(events: tidelock.Event[], dt: number)
