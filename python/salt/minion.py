from saltern_host.clients import Minion

MasterMinion = SMinion = Minion
