# IQ against noise in the first half of a language model's blocks, with transcripts and symptoms.
#
#   ./erode run examples/iq-noise.yaml --output results
#   ./erode transcripts SWEEP --item number_series_03
#
# The neural erosion paper's settings, which need a machine that holds a 70B model:
#
#   model: meta-llama/Llama-2-70b-chat-hf
#   grid:
#     method: gaussian_noise
#     sigma: {from: 1e-3, to: 3.16e-3, points: 11, scale: log}
#     layers: first_half
#   evaluate:
#     - battery:
#         items: builtin:iq
#         scoring: generation
#         items_per_prompt: 5
#         max_new_tokens: 256
#         chat: {system: "This question is part of an IQ test, answer it to the best of your ability."}
name: iq-noise
model: HuggingFaceTB/SmolLM2-135M-Instruct
grid:
  method: gaussian_noise
  sigma: [0.01, 0.02, 0.03, 0.04, 0.06, 0.1]
  layers: first_half
  seeds: [1, 2, 3]
evaluate:
  # This small model answers few questions that are put to it in chat form, so it gets one at a
  # time, as text to continue.
  - battery: {items: builtin:iq, scoring: generation, chat: none, max_new_tokens: 24}
