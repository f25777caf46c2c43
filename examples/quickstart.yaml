# GPT-2 takes the built-in IQ test and reads a short story, as noise in its weights grows.
name: quickstart
model: openai-community/gpt2
grid:
  method: gaussian_noise
  sigma: [0.005, 0.01, 0.02, 0.03, 0.05, 0.1]
  layers: first_half
  seeds: [1, 2, 3]
evaluate:
  - battery: {items: builtin:iq}
  - perplexity: {text: lighthouse.txt}
