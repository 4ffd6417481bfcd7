# The release builds a site and its cluster. Then this checkout takes its place, under jobs. The tests do all of that.
scenario:
  test_sequence: [verify]
