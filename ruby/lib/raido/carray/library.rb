# frozen_string_literal: true

# The parts of CArray that work on whole arrays: ordering, counting, iterators, random numbers, text and files.

require_relative "library/ordering"
require_relative "library/distinct"
require_relative "library/histogram"
require_relative "library/categorical"
require_relative "library/iterator"
require_relative "library/slabs"
require_relative "library/windows"
require_relative "library/blocks"
require_relative "library/groups"
require_relative "library/rng"
require_relative "library/inspect"
require_relative "library/attributes"
require_relative "library/files"
require_relative "library/memory_view"
