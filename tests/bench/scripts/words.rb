# Compiles new methods all the time, and runs each for a while.
(0..).each do |round|
  scorer = Class.new { class_eval "def score(word) word.length * #{round} + word.ord end" }.new
  totals = Hash.new(0)
  3000.times do |i|
    word = "word #{i * 7919 % 500}".gsub(/\d/) { |digit| (97 + digit.to_i).chr }
    totals[word] += scorer.score(word)
  end
  totals.sort_by { |_, total| total }.inspect
end
