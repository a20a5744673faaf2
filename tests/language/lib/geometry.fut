-- Imported by imports.fut.

import "nested/units"

def area (w: i32) (h: i32) : length = metres (count (metres w) * h)
