def name_of(s): return "rows"
def read_rows(source, tally): return source
