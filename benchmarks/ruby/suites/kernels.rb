# frozen_string_literal: true

# Applications written as blocks, against the same loops in C (kernels.c), and the cost of a call.

Bench.autoload :CRival, File.expand_path("../c_rival", __dir__)

Bench.suite raido: "raido/jit", peer: "C" do
  def noise(*shape, seed: 1) = CArray.float64(*shape).random!(rng: CArray::Rng.new(seed:))

  def c(...) = Bench::CRival.job(...)

  row "Mandelbrot, 512 x 512", group: "applications", also: %w[threads busy cold] do |side|
    n = 512
    limit = 200
    counts = CArray.int32(n, n)
    next c(:mandelbrot, counts, n, limit) if side == :rival

    lambda do
      counts.jit_init do |i, j|
        cx = -2.0 + (3.0 * j / n)
        cy = -1.5 + (3.0 * i / n)
        x = 0.0
        y = 0.0
        steps = 0
        while steps < limit && (x * x) + (y * y) <= 4.0
          x, y = (x * x) - (y * y) + cx, (2.0 * x * y) + cy
          steps += 1
        end
        steps
      end
    end
  end

  row "heat equation, 20 steps of 256 x 256", group: "applications", also: %w[threads busy] do |side|
    n = 256
    rate = 0.2
    u = noise(n, n)
    v = u.copy
    next c(:heat, u, v, n, 20, rate) if side == :rival

    lambda do
      20.times do
        CArray.jit_for(1...(n - 1), 1...(n - 1)) do |i, j|
          v[i, j] = u[i, j] + (rate * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - (4.0 * u[i, j])))
        end
        u, v = v, u
      end
      u
    end
  end

  row "Sobel edges, 1024 x 1024 float32", group: "applications", tolerance: 1e-6 do |side|
    n = 1024
    image = noise(n, n).float32
    edges = CArray.float32(n, n)
    next c(:sobel, edges, image, n) if side == :rival

    lambda do
      CArray.jit_stencil(image, border: :skip, into: edges) do |w|
        gx = w[-1, 1] + (2.0 * w[0, 1]) + w[1, 1] - w[-1, -1] - (2.0 * w[0, -1]) - w[1, -1]
        gy = w[1, -1] + (2.0 * w[1, 0]) + w[1, 1] - w[-1, -1] - (2.0 * w[-1, 0]) - w[-1, 1]
        Math.sqrt((gx * gx) + (gy * gy))
      end
    end
  end

  row "Life, 10 steps on a 1024 x 1024 torus", group: "applications" do |side|
    n = 1024
    board = (noise(n, n) * 1.5).floor.uint8
    spare = CArray.uint8(n, n)
    next c(:life, board, spare, n, 10) if side == :rival

    lambda do
      10.times do
        CArray.jit_stencil(board, border: :wrap, into: spare) do |w|
          around = w[-1, -1] + w[-1, 0] + w[-1, 1] + w[0, -1] + w[0, 1] + w[1, -1] + w[1, 0] + w[1, 1]
          around == 3 || (around == 2 && w[0, 0] == 1) ? 1 : 0
        end
        board, spare = spare, board
      end
      board
    end
  end

  row "3 x 3 median filter, 512 x 512", group: "applications" do |side|
    n = 512
    image = noise(n, n)
    smooth = CArray.float64(n, n)
    next c(:median, smooth, image, n) if side == :rival

    lambda do
      CArray.jit_for(1...(n - 1), 1...(n - 1)) do |i, j|
        window = CArray.float64(9)
        3.times do |row|
          3.times { |column| window[(3 * row) + column] = image[i + row - 1, j + column - 1] }
        end
        sort(window)
        smooth[i, j] = window[4]
      end
      smooth
    end
  end

  row "Kepler's equation, 10^5 orbits", group: "applications" do |side|
    n = 100_000
    mean = noise(n) * (2 * Math::PI)
    eccentricity = noise(n, seed: 2) * 0.8
    anomaly = CArray.float64(n)
    next c(:kepler, anomaly, mean, eccentricity, n) if side == :rival

    lambda do
      CArray.jit_each do
        guess = mean
        50.times do |_pass|
          change = (guess - (eccentricity * Math.sin(guess)) - mean) / (1.0 - (eccentricity * Math.cos(guess)))
          guess -= change
          break if change.abs < 1e-12
        end
        anomaly = guess
      end
      anomaly
    end
  end

  row "2048 tridiagonal systems of 64", group: "applications" do |side|
    systems = 2048
    n = 64
    lower, upper, right = (1..3).map { |seed| noise(systems, n, seed:) }
    diagonal = noise(systems, n, seed: 4) + 2.5
    x = CArray.float64(systems, n)
    next c(:tridiagonal, x, lower, diagonal, upper, right, systems, n) if side == :rival

    lambda do
      CArray.jit_for(systems) do |s|
        factor = CArray.float64(n)
        factor[0] = upper[s, 0] / diagonal[s, 0]
        x[s, 0] = right[s, 0] / diagonal[s, 0]
        (1...n).each do |k|
          pivot = diagonal[s, k] - (lower[s, k] * factor[k - 1])
          factor[k] = upper[s, k] / pivot
          x[s, k] = (right[s, k] - (lower[s, k] * x[s, k - 1])) / pivot
        end
        (n - 2).step(0, -1) { |k| x[s, k] -= factor[k] * x[s, k + 1] }
      end
      x
    end
  end

  row "statistics of 100 groups, 10^6 values", group: "applications" do |side|
    n = 1_000_000
    groups = 100
    group = (noise(n) * groups).floor.int32
    value = noise(n, seed: 2)
    count = CArray.int64(groups)
    total = CArray.float64(groups)
    squares = CArray.float64(groups)
    next c(:grouped, squares, total, count, group, value, groups, n) if side == :rival

    lambda do
      [count, total, squares].each { |sums| sums[] = 0 }
      CArray.jit_for(n) do |i|
        g = group[i]
        count[g] += 1
        total[g] += value[i]
        squares[g] += value[i] * value[i]
      end
      squares
    end
  end

  row "matrix product, 256 x 256", group: "applications", work: { f64: 2 * (256**3) } do |side|
    n = 256
    a = noise(n, n)
    b = noise(n, n, seed: 2)
    next c(:product, CArray.float64(n, n), a, b, n) if side == :rival

    -> { CArray.jit_contract { |i, j, k| a[i, k] * b[k, j] } }
  end

  row "exponential average of 10^6 prices", group: "applications" do |side|
    n = 1_000_000
    weight = 0.1
    price = noise(n)
    average = CArray.float64(n)
    next c(:smooth, average, price, n, weight) if side == :rival

    lambda do
      CArray.jit_for(1...n) { |i| average[i] = (weight * price[i]) + ((1.0 - weight) * average[i - 1]) }
      average
    end
  end

  row "Black-Scholes prices, 10^5 options", group: "applications" do |side|
    n = 100_000
    spot = (noise(n) * 40) + 80
    years = noise(n, seed: 2) + 0.25
    strike = 100.0
    rate = 0.03
    volatility = 0.25
    next c(:option_prices, CArray.float64(n), spot, years, n, strike, rate, volatility) if side == :rival

    root = Math.sqrt(0.5)
    lambda do
      CArray.jit_map do
        spread = volatility * Math.sqrt(years)
        d = (Math.log(spot / strike) + ((rate + (0.5 * volatility * volatility)) * years)) / spread
        0.5 * ((spot * Math.erfc(-d * root)) - (strike * Math.exp(-rate * years) * Math.erfc((spread - d) * root)))
      end
    end
  end

  row "potentials of 1024 bodies", group: "applications", work: { div64: 2 * (1024**2) } do |side|
    n = 1024
    x, y, z = (1..3).map { |seed| noise(n, seed:) }
    potential = CArray.float64(n)
    next c(:potentials, potential, x, y, z, n) if side == :rival

    lambda do
      CArray.jit_for(n) do |i|
        total = 0.0
        n.times do |j|
          dx = x[i] - x[j]
          dy = y[i] - y[j]
          dz = z[i] - z[j]
          total += 1.0 / Math.sqrt((dx * dx) + (dy * dy) + (dz * dz) + 1e-6)
        end
        potential[i] = total
      end
      potential
    end
  end

  row "jit_each", group: "call cost", cells: 8, peer: nil do
    a = noise(8)
    out = CArray.float64(8)
    gain = 2.5
    lambda do
      CArray.jit_each { out = a * gain }
      out
    end
  end

  # Any such call has to do this much.
  row "reading a block's 3 locals", group: "call cost", cells: 8, peer: nil do
    a = noise(8)
    out = CArray.float64(8)
    gain = 2.5

    def read_locals(&block)
      scope = block.binding
      scope.local_variable_get(:out)
      scope.local_variable_get(:a)
      scope.local_variable_get(:gain)
    end
    -> { read_locals { out = a * gain } }
  end
end
