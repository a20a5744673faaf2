# frozen_string_literal: true

# Ten years of simulated daily temperatures with gaps: monthly normals, warm spells, and a fitted annual cycle.

require "raido/carray"

DAYS = 3600 # twelve months of thirty days
rng = CArray::Rng.new(seed: 11)
day = CArray.int32(DAYS).seq!
angle = day * (2 * Math::PI / 360)
readings = 9 - (11 * angle.cos) + (3 * CArray.float64(DAYS).randomn(rng:))
readings[CArray.float64(DAYS).random(rng:) < 0.08] = UNDEF
readings[1200...1260] = UNDEF
puts "#{readings.count_masked} of #{DAYS} readings are missing"

months = CACategorical.from_codes(day / 30 % 12, %w[Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec])
by_month = readings.group_by_category(months)
months.labels.zip(by_month.mean.to_a, by_month.percentile(95).to_a) do |month, mean, high|
  puts format("%<month>s  mean %<mean>5.1f  95th percentile %<high>5.1f", month:, mean:, high:)
end

# A week counts only if it has five readings.
weekly = (readings - by_month.mean[months.codes]).windows(-6..0).mean(min_count: 5)
puts "the warmest week ends on day #{weekly.max_index}, #{weekly.max.round(1)} above normal"

# Least squares by gradient descent. Masked readings drop out of the loss, and so of its gradient.
basis = CArray.concatenate([angle.one, angle.cos, angle.sin].map { |wave| wave[:_, nil] }, axis: 0)
weights = CArray.float64(3, 1)
40.times do
  weights -= 0.4 * Raido.grad(weights) { |trial| (((trial * basis).sum(axis: 0) - readings)**2).mean }
end
puts format("fitted cycle: %<mean>.1f %<cos>+.1f cos %<sin>+.1f sin", %i[mean cos sin].zip(weights.flatten.to_a).to_h)
