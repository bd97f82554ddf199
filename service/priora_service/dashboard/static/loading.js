import { useEffect, useState } from "./ui.js";

/**
 * The latest outcome of `load`, which runs whenever `inputs` change. The earlier data stays, marked `busy`, until
 * the new is there. `every` gives the seconds to the next refresh from the data; a hidden tab makes none.
 */
export function useLoad(load, inputs, every) {
  const wanted = JSON.stringify(inputs);
  const [outcome, setOutcome] = useState({});
  const [attempt, setAttempt] = useState(0);

  useEffect(() => {
    let timer, abandoned;
    const refresh = () => (document.hidden ? (timer = setTimeout(refresh, 1000)) : run());
    async function run() {
      const { data, error } = await load().then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      if (abandoned) return;
      // A refresh that fails leaves what was shown.
      setOutcome((last) => ({ of: wanted, error, data: error && last.of === wanted ? last.data : data }));
      if (every) timer = setTimeout(refresh, 1000 * every(data));
    }
    run();
    return () => {
      abandoned = true;
      clearTimeout(timer);
    };
  }, [wanted, attempt]);

  const busy = outcome.of !== wanted;
  return {
    data: outcome.data,
    error: busy ? undefined : outcome.error,
    busy,
    reload: () => setAttempt((n) => n + 1),
  };
}
