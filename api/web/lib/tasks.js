// Clustering and coding learn from the inputs alone.

/** @param {string} task */
export const hasTarget = (task) => task === "classification" || task === "regression";
