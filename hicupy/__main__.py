from hicupy.cli.main import hicupy

hicupy()
