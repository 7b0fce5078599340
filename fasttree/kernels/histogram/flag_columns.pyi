from fasttree.kernels.base.team import Team
from fasttree.kernels.table.table import Table

def pack_flags(table: Table, team: Team) -> None: ...
