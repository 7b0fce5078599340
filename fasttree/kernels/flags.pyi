from fasttree.kernels.table import Table
from fasttree.kernels.team import Team

def pack_flags(table: Table, team: Team) -> None: ...
