# frozen_string_literal: true

# A network's layers, beside the same arithmetic as a Numo program would spell it: a slice for each cell of the window.
Bench.suite raido: "raido/numo", peer: "slices" do
  numbers = ->(*shape) { Numo::NMath.sin(Numo::SFloat.new(*shape).seq) }

  # The windows of 3 by 3 cells, as a matrix with a row for each channel and cell.
  columns = lambda do |x|
    samples, channels, side = x.shape
    padded = Numo::SFloat.zeros(channels, samples, side + 2, side + 2)
    padded[true, true, 1..side, 1..side] = x.swapaxes(0, 1)
    matrix = Numo::SFloat.zeros(channels, 9, samples, side, side)
    shifts = Array.new(3) { |start| start...(start + side) }
    shifts.product(shifts).each_with_index { |shift, tap| matrix[true, tap, false] = padded[true, true, *shift] }
    matrix.reshape!(channels * 9, true)
  end

  [[64, 1, 28, 16], [32, 32, 32, 32], [32, 128, 8, 128]].each do |samples, channels, side, outputs|
    label = "#{samples} x #{channels} x #{side} x #{side} to #{outputs}"

    row "conv, #{label}", group: "neural", tolerance: 1e-3 do |who|
      x = numbers.call(samples, channels, side, side)
      w = numbers.call(outputs, channels, 3, 3)
      next -> { x.conv(w, pad: 1) } if who == :raido

      -> { w.reshape(outputs, true).dot(columns.call(x)).reshape!(outputs, samples, side, side).swapaxes(0, 1).dup }
    end

    row "conv_grad_w, #{label}", group: "neural", tolerance: 1e-3 do |who|
      x = numbers.call(samples, channels, side, side)
      gy = numbers.call(samples, outputs, side, side)
      next -> { x.conv_grad_w(gy, [outputs, channels, 3, 3], pad: 1) } if who == :raido

      -> { gy.swapaxes(0, 1).reshape(outputs, true).dot(columns.call(x).transpose).reshape!(outputs, channels, 3, 3) }
    end
  end

  row "max_pool", group: "neural" do |who|
    x = numbers.call(32, 32, 32, 32)
    who == :raido ? -> { x.max_pool(2) } : -> { x.reshape(32, 32, 16, 2, 16, 2).max(3, 5) }
  end

  row "batch_norm", group: "neural", tolerance: 1e-3 do |who|
    x = numbers.call(32, 32, 32, 32)
    gamma = beta = numbers.call(1, 32, 1, 1)
    next -> { x.batch_norm(gamma, beta, axis: [0, 2, 3]) } if who == :raido

    lambda do
      centred = x - x.mean(0, 2, 3, keepdims: true)
      (centred * (gamma / Numo::NMath.sqrt(centred.square.mean(0, 2, 3, keepdims: true) + 2e-5))) + beta
    end
  end
end
