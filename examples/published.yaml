# Intact GPT-2 on two public test sets, to set beside published figures. $ERODE_DATA holds:
# - the test rows of huggingface.co/datasets/Salesforce/wikitext (wikitext-2-raw-v1), joined by
#   blank lines;
# - LAMBADA (OpenAI's version) in the layout of MosaicML's llm-foundry: context and continuation.
model: openai-community/gpt2
evaluate:
  - name: wikitext
    perplexity: {text: $ERODE_DATA/wikitext-2-raw/wiki.test.hf-joined.txt, window: 1024}
  - name: lambada
    battery:
      items: $ERODE_DATA/batteries/lambada_openai.jsonl
      columns: {prompt: context, answer: continuation}
